/* Data that does not lie in one piece, or not at the buffer's start. */
#include <stdlib.h>

#include "check.h"

/* `blocks` runs of `run` ints, each followed by a gap of `gap`. */
typedef struct layout {
  int blocks, run, gap;
} layout;

static MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

static MPI_Datatype type_of(layout shape) {
  MPI_Datatype type;
  MPI_Type_vector(shape.blocks, shape.run, shape.run + shape.gap, MPI_INT, &type);
  return committed(type);
}

static int span_of(layout shape) { return shape.blocks * (shape.run + shape.gap); }

/* What lies at `place` when the first `count` ints are 1, 2, 3 and so on. */
static int value_at(layout shape, int place, int count) {
  const int stride = shape.run + shape.gap;
  const int value = place / stride * shape.run + place % stride + 1;
  return place % stride < shape.run && value <= count ? value : 0;
}

/* The types are freed while in use, which MPI allows. */
static void transfer(layout from, layout to) {
  const int sent = from.blocks * from.run, room = to.blocks * to.run;
  int* out = zeroed(span_of(from) * sizeof(int));
  int* in = zeroed((span_of(to) + sent) * sizeof(int));
  for (int place = 0; place < span_of(from); ++place) out[place] = value_at(from, place, sent);
  MPI_Datatype out_type = type_of(from), in_type = type_of(to);
  MPI_Request send, receive;
  MPI_Irecv(in, 1, in_type, left, 0, world, &receive);
  MPI_Isend(out, 1, out_type, right, 0, world, &send);
  MPI_Type_free(&out_type);
  MPI_Type_free(&in_type);
  MPI_Status status;
  const int error = MPI_Wait(&receive, &status);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
  EXPECT(class_of(error) == (sent > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
  if (sent <= room) EXPECT(count_of(&status, MPI_INT) == sent);
  for (int place = 0; place < span_of(to) + sent; ++place) {
    const int expected = value_at(to, place, sent < room ? sent : room);
    /* A truncated receive need not have filled its buffer. */
    EXPECT(in[place] == expected || (sent > room && in[place] == 0));
  }
  free(out);
  free(in);
}

static void strided(void) {
  for (int blocks = 3; blocks < 100000; blocks *= 13) {
    const layout sparse = {blocks, 2, 3}, dense = {1, 2 * blocks, 0}, halves = {2, blocks, 5};
    transfer(sparse, dense);
    transfer(dense, sparse);
    transfer(sparse, halves);
    transfer(halves, sparse);
  }
}

static void partly_filled(void) {
  transfer((layout){1, 7, 0}, (layout){10, 2, 1});
  transfer((layout){1, 70001, 0}, (layout){50000, 2, 1});
  transfer((layout){1, 70001, 0}, (layout){4, 30000, 1});
  transfer((layout){0, 1, 1}, (layout){10, 2, 1});
}

static void truncated(void) {
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  transfer((layout){1, 30, 0}, (layout){10, 2, 1});
  transfer((layout){60000, 2, 1}, (layout){50000, 2, 1});
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static void displaced(void) {
  const int out[6] = {1, 2, 3, 4, 5, 6}, length = 2, start = 3;
  int in[6] = {0};
  MPI_Datatype type;
  MPI_Type_indexed(1, &length, &start, MPI_INT, &type);
  type = committed(type);
  MPI_Sendrecv(out, 1, type, right, 0, in, 1, type, left, 0, world, MPI_STATUS_IGNORE);
  EXPECT(in[3] == 4 && in[4] == 5 && in[5] == 0 && all_zero(in, 3 * sizeof(int)));
  MPI_Type_free(&type);
}

static void padded_pairs(void) {
  struct {
    double value;
    int index;
  } pairs[3] = {{0.5, rank}, {1.5, rank}, {2.5, rank}};
  if (leads) MPI_Send(pairs, 3, MPI_DOUBLE_INT, partner, 0, world);
  if (!leads) MPI_Recv(pairs, 3, MPI_DOUBLE_INT, partner, 0, world, MPI_STATUS_IGNORE);
  for (int each = 0; each < 3; ++each) {
    EXPECT(pairs[each].value == each + 0.5 && pairs[each].index == (rank & ~1));
  }
}

static void absolute_addresses_persistently(void) {
  static double real;
  int whole = 0;
  const int counts[2] = {1, 1};
  const MPI_Datatype types[2] = {MPI_INT, MPI_DOUBLE};
  MPI_Aint places[2];
  MPI_Get_address(&whole, &places[0]);
  MPI_Get_address(&real, &places[1]);
  MPI_Datatype type;
  MPI_Type_create_struct(2, counts, places, types, &type);
  type = committed(type);
  MPI_Request request;
  if (leads) MPI_Send_init(MPI_BOTTOM, 1, type, partner, 0, world, &request);
  if (!leads) MPI_Recv_init(MPI_BOTTOM, 1, type, partner, 0, world, &request);
  MPI_Type_free(&type);
  for (int round = 1; round <= 3; ++round) {
    whole = leads ? round : 0;
    real = whole / 2.0;
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(whole == round && real == round / 2.0);
  }
  MPI_Request_free(&request);
}

const test_case datatype_cases[] = {CASE(datatype, strided),
                                    CASE(datatype, partly_filled),
                                    CASE(datatype, truncated),
                                    CASE(datatype, displaced),
                                    CASE(datatype, padded_pairs),
                                    CASE(datatype, absolute_addresses_persistently),
                                    {0}};
