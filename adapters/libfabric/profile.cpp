#include "adapters/libfabric/profile.hpp"

#include <cstdlib>
#include <cstring>
#include <string>

namespace mpnd::provider {
namespace {

constexpr uint64_t kMessageCaps = FI_MSG | FI_TAGGED;
constexpr uint64_t kOneSidedCaps = FI_RMA | FI_ATOMIC;
constexpr uint64_t kMessageDirections = FI_SEND | FI_RECV;
constexpr uint64_t kOneSidedDirections = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr uint64_t kDomainCaps = FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr uint64_t kTransmitCaps = kMessageCaps | kOneSidedCaps | FI_SEND | FI_READ | FI_WRITE;
constexpr uint64_t kReceiveCaps = kMessageCaps | kOneSidedCaps | FI_RECV | FI_REMOTE_READ |
                                  FI_REMOTE_WRITE | FI_MULTI_RECV | FI_DIRECTED_RECV | FI_RMA_EVENT;
constexpr uint64_t kCaps = kTransmitCaps | kReceiveCaps | kDomainCaps;

constexpr uint64_t kOrder = FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
                            FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;

/// Queues grow on demand, so this is a size to plan with. A caller may ask for up to the most.
constexpr size_t kUsualDepth = 1024;
constexpr size_t kMostDepth = size_t{1} << 20;
/// The library has 65,536 handles of each kind.
constexpr size_t kMostObjects = size_t{1} << 16;

constexpr fi_tx_attr kTransmit{.msg_order = kOrder,
                               .inject_size = MPND_INJECT_MAX,
                               .size = kUsualDepth,
                               .iov_limit = kMostSegments,
                               .rma_iov_limit = 1};

constexpr fi_rx_attr kReceive{.msg_order = kOrder, .size = kUsualDepth, .iov_limit = kMostSegments};

constexpr fi_ep_attr kEndpoint{.type = FI_EP_RDM,
                               .protocol = FI_PROV_SPECIFIC | 0x6d70,
                               .protocol_version = 1,
                               .max_msg_size = PTRDIFF_MAX,
                               .max_order_raw_size = MPND_ATOMIC_MAX,
                               .max_order_war_size = MPND_ATOMIC_MAX,
                               .max_order_waw_size = MPND_ATOMIC_MAX,
                               .mem_tag_format = 0x5555555555555555,  // 63 fields of one bit.
                               .tx_ctx_cnt = 1,
                               .rx_ctx_cnt = 1};

constexpr fi_domain_attr kDomain{.threading = FI_THREAD_SAFE,
                                 .control_progress = FI_PROGRESS_AUTO,
                                 .data_progress = FI_PROGRESS_MANUAL,
                                 .resource_mgmt = FI_RM_ENABLED,
                                 .mr_key_size = sizeof(uint64_t),
                                 .cq_data_size = sizeof(uint64_t),
                                 .cq_cnt = kMostObjects,
                                 .ep_cnt = kMostObjects,
                                 .tx_ctx_cnt = kMostObjects,
                                 .rx_ctx_cnt = kMostObjects,
                                 .max_ep_tx_ctx = 1,
                                 .max_ep_rx_ctx = 1,
                                 .cntr_cnt = kMostObjects,
                                 .mr_iov_limit = 1,
                                 .caps = kDomainCaps,
                                 .mr_cnt = kMostObjects};

void expect(bool met, const std::string& hint, const std::string& why) {
  if (!met) refuse(FI_ENODATA, ("cannot meet the hint " + hint + ": " + why).c_str());
}

void expect_bits(uint64_t wanted, uint64_t offered, const std::string& hint, fi_type type) {
  const uint64_t lacking = wanted & ~offered;
  if (lacking == 0) return;
  char names[256];
  expect(false, hint, std::string("no ") + fi_tostr_r(names, sizeof names, &lacking, type));
}

void expect_at_most(size_t wanted, size_t most, const std::string& hint) {
  expect(wanted <= most, hint, "the most is " + std::to_string(most));
}

void expect_name(const char* name, const char* hint) {
  expect(name == nullptr || std::strcmp(name, kName) == 0, hint, "ours is millpond");
}

/// The attribute struct, or one that asks for nothing.
template <class Attributes>
Attributes given(const Attributes* attributes) {
  return attributes != nullptr ? *attributes : Attributes{};
}

/// Refuses if `hinted.field` exceeds the same field of `ours`.
#define MPND_EXPECT_AT_MOST(hinted, ours, field) \
  expect_at_most((hinted).field, (ours).field, #hinted "->" #field)

/// What fi_tx_attr and fi_rx_attr have in common.
void check_direction(const auto& attributes, const std::string& name, uint64_t flags) {
  expect_bits(attributes.caps, kCaps, name + "->caps", FI_TYPE_CAPS);
  expect_bits(attributes.op_flags, flags, name + "->op_flags", FI_TYPE_OP_FLAGS);
  expect_bits(attributes.msg_order, kOrder, name + "->msg_order", FI_TYPE_MSG_ORDER);
  expect_bits(attributes.comp_order, 0, name + "->comp_order", FI_TYPE_MSG_ORDER);
  expect_at_most(attributes.size, kMostDepth, name + "->size");
  expect_at_most(attributes.iov_limit, kMostSegments, name + "->iov_limit");
}

void check_transmit(const fi_tx_attr& tx_attr) {
  check_direction(tx_attr, "tx_attr", kTransmitFlags);
  MPND_EXPECT_AT_MOST(tx_attr, kTransmit, inject_size);
  MPND_EXPECT_AT_MOST(tx_attr, kTransmit, rma_iov_limit);
}

void check_endpoint(const fi_ep_attr& ep_attr) {
  expect(ep_attr.type == FI_EP_UNSPEC || ep_attr.type == FI_EP_RDM, "ep_attr->type",
         "only FI_EP_RDM");
  expect(ep_attr.protocol == FI_PROTO_UNSPEC || ep_attr.protocol == kEndpoint.protocol,
         "ep_attr->protocol", "we speak our own");
  expect((ep_attr.mem_tag_format & kUntagged) == 0, "ep_attr->mem_tag_format", "tags have 63 bits");
  MPND_EXPECT_AT_MOST(ep_attr, kEndpoint, protocol_version);
  MPND_EXPECT_AT_MOST(ep_attr, kEndpoint, max_msg_size);
  MPND_EXPECT_AT_MOST(ep_attr, kEndpoint, max_order_raw_size);
  MPND_EXPECT_AT_MOST(ep_attr, kEndpoint, max_order_war_size);
  MPND_EXPECT_AT_MOST(ep_attr, kEndpoint, max_order_waw_size);
  MPND_EXPECT_AT_MOST(ep_attr, kEndpoint, tx_ctx_cnt);
  MPND_EXPECT_AT_MOST(ep_attr, kEndpoint, rx_ctx_cnt);
  MPND_EXPECT_AT_MOST(ep_attr, kEndpoint, auth_key_size);
}

void check_domain(const fi_domain_attr& domain_attr) {
  expect_name(domain_attr.name, "domain_attr->name");
  expect_bits(domain_attr.caps, kDomainCaps, "domain_attr->caps", FI_TYPE_CAPS);
  expect((domain_attr.mr_mode & (FI_MR_BASIC | FI_MR_SCALABLE)) != FI_MR_BASIC,
         "domain_attr->mr_mode", "regions have the caller's keys and start at offset 0");
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, mr_key_size);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, cq_data_size);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, cq_cnt);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, ep_cnt);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, max_ep_tx_ctx);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, max_ep_rx_ctx);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, max_ep_stx_ctx);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, max_ep_srx_ctx);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, cntr_cnt);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, mr_iov_limit);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, mr_cnt);
  MPND_EXPECT_AT_MOST(domain_attr, kDomain, auth_key_size);
}

/// A caller gets the kinds of operation that it names, in the directions that it names.
uint64_t caps_for(uint64_t wanted) {
  if ((wanted & ~kDomainCaps) == 0) return kCaps;
  uint64_t caps = (wanted & kCaps) | kDomainCaps;
  if ((caps & (kMessageCaps | kOneSidedCaps)) == 0) caps |= kMessageCaps | kOneSidedCaps;
  if ((caps & kMessageCaps) != 0 && (caps & kMessageDirections) == 0) caps |= kMessageDirections;
  if ((caps & kOneSidedCaps) != 0 && (caps & kOneSidedDirections) == 0) caps |= kOneSidedDirections;
  return caps;
}

template <class T>
void take_if_set(T& ours, T hinted) {
  if (hinted != T{}) ours = hinted;
}

void* duplicate(const void* bytes, size_t size) {
  void* copy = std::malloc(size);
  if (copy == nullptr) throw std::bad_alloc();
  return std::memcpy(copy, bytes, size);
}

char* our_name() { return static_cast<char*>(duplicate(kName, std::strlen(kName) + 1)); }

void describe(fi_info& info, uint32_t version, const fi_info& hints) {
  info.caps = caps_for(hints.caps);

  fi_tx_attr& transmit = *info.tx_attr = kTransmit;
  transmit.caps = info.caps & kTransmitCaps;
  transmit.op_flags = given(hints.tx_attr).op_flags;
  take_if_set(transmit.size, given(hints.tx_attr).size);

  fi_rx_attr& receive = *info.rx_attr = kReceive;
  receive.caps = info.caps & kReceiveCaps;
  receive.op_flags = given(hints.rx_attr).op_flags;
  take_if_set(receive.size, given(hints.rx_attr).size);

  *info.ep_attr = kEndpoint;
  take_if_set(info.ep_attr->mem_tag_format, given(hints.ep_attr).mem_tag_format);

  const fi_domain_attr wanted = given(hints.domain_attr);
  fi_domain_attr& domain = *info.domain_attr = kDomain;
  domain.domain = wanted.domain;
  domain.name = our_name();
  take_if_set(domain.threading, wanted.threading);
  take_if_set(domain.control_progress, wanted.control_progress);
  take_if_set(domain.data_progress, wanted.data_progress);
  take_if_set(domain.av_type, wanted.av_type);
  if (version < FI_VERSION(1, 5) || wanted.mr_mode == FI_MR_SCALABLE) {
    domain.mr_mode = FI_MR_SCALABLE;
  }

  info.fabric_attr->fabric = given(hints.fabric_attr).fabric;
  info.fabric_attr->name = our_name();

  info.src_addr = duplicate(&kAnyAddress, sizeof kAnyAddress);
  info.src_addrlen = sizeof kAnyAddress;
  if (hints.dest_addr != nullptr) {
    info.dest_addr = duplicate(hints.dest_addr, sizeof(mpnd_address));
    info.dest_addrlen = sizeof(mpnd_address);
  }
}

}  // namespace

void check_hints(const fi_info& hints) {
  // FI_REMOTE_CQ_DATA is no capability, but hosts name it as one.
  expect_bits(hints.caps, kCaps | FI_REMOTE_CQ_DATA, "caps", FI_TYPE_CAPS);
  expect(hints.addr_format == FI_FORMAT_UNSPEC, "addr_format", "our addresses are opaque");
  expect(hints.src_addr == nullptr ||
             (hints.src_addrlen == sizeof kAnyAddress && is_any_address(hints.src_addr)),
         "src_addr", "an endpoint chooses its own address");
  expect(hints.dest_addr == nullptr || hints.dest_addrlen == sizeof(mpnd_address), "dest_addr",
         "it is not from fi_getname");
  expect_name(given(hints.fabric_attr).name, "fabric_attr->name");
  check_endpoint(given(hints.ep_attr));
  check_transmit(given(hints.tx_attr));
  check_direction(given(hints.rx_attr), "rx_attr", kReceiveFlags);
  check_domain(given(hints.domain_attr));
}

int get_info(uint32_t version, const char* node, const char* service, uint64_t flags,
             const fi_info* hints, fi_info** info) {
  expect((node == nullptr && service == nullptr) || (flags & FI_SOURCE) != 0, "node or service",
         "a peer is reached only by the address from its fi_getname");
  check_hints(given(hints));
  // libfabric allocates it, because a later version's structs are larger than those we know.
  std::unique_ptr<fi_info, decltype(&fi_freeinfo)> made(fi_allocinfo(), fi_freeinfo);
  if (!made) return -FI_ENOMEM;
  describe(*made, version, given(hints));
  *info = made.release();
  return 0;
}

}  // namespace mpnd::provider
