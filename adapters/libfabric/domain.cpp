// The provider's entry point, and the tables through which everything else is opened.
#include "adapters/libfabric/domain.hpp"

#include <string_view>

#include "adapters/libfabric/address_vector.hpp"
#include "adapters/libfabric/completion_queue.hpp"
#include "adapters/libfabric/counter.hpp"
#include "adapters/libfabric/endpoint.hpp"
#include "adapters/libfabric/event_queue.hpp"
#include "adapters/libfabric/memory_region.hpp"
#include "adapters/libfabric/profile.hpp"

namespace mpnd::provider {
namespace {

/// Makes a `Child` of the `Parent` from its attributes.
template <class Parent, class Child, class Attributes>
int open_child(typename Parent::Fid* parent, Attributes* attributes, typename Child::Fid** child,
               void* context) {
  auto*& result = required(child);
  result = new Child(as<Parent>(parent), required(attributes), context);
  return 0;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context) {
  return open_child<Fabric, Domain>(fabric, required(info).domain_attr, domain, context);
}

int open_fabric(fi_fabric_attr*, fid_fabric** fabric, void* context) {
  auto*& result = required(fabric);
  result = new Fabric(context);
  return 0;
}

Waitable& waitable(fid* object) {
  switch (required(object).fclass) {
    case FI_CLASS_CQ:
      return as<CompletionQueue>(object);
    case FI_CLASS_CNTR:
      return as<Counter>(object);
    case FI_CLASS_EQ:
      return as<EventQueue>(object);
    default:
      refuse(FI_EINVAL, "only queues and counters can be waited for");
  }
}

int try_wait(fid_fabric*, fid** objects, int count) {
  for (int index = 0; index < count; ++index) {
    if (!waitable(objects[index]).arm_for_program()) return -FI_EAGAIN;
  }
  return 0;
}

bool wants_progress_thread(const fi_domain_attr& attributes) {
  mpnd_setting setting;
  // A bad setting is reported when an endpoint opens.
  return attributes.data_progress == FI_PROGRESS_AUTO ||
         (mpnd_setting_get("MPND_PROGRESS_THREAD", &setting) == MPND_OK &&
          std::string_view(setting.value) == "on");
}

constinit fi_ops fabric_fid_ops = basic_ops(entry<close_object<Fabric>>);
constinit fi_ops_fabric fabric_ops{.size = sizeof(fi_ops_fabric),
                                   .domain = entry<open_domain>,
                                   .passive_ep = unsupported,
                                   .eq_open = entry<open_child<Fabric, EventQueue, fi_eq_attr>>,
                                   .wait_open = unsupported,
                                   .trywait = entry<try_wait>};

constinit fi_ops domain_fid_ops = basic_ops(entry<close_object<Domain>>);
constinit fi_ops_domain domain_ops{
    .size = sizeof(fi_ops_domain),
    .av_open = entry<open_child<Domain, AddressVector, fi_av_attr>>,
    .cq_open = entry<open_child<Domain, CompletionQueue, fi_cq_attr>>,
    .endpoint = entry<open_child<Domain, Endpoint, fi_info>>,
    .scalable_ep = unsupported,
    .cntr_open = entry<open_child<Domain, Counter, fi_cntr_attr>>,
    .poll_open = unsupported,
    .stx_ctx = unsupported,
    .srx_ctx = unsupported,
    .query_atomic = entry<query_atomic>,
    .query_collective = unsupported};

}  // namespace

Fabric::Fabric(void* context) : Object(FI_CLASS_FABRIC, fabric_fid_ops, context) {
  ops = &fabric_ops;
}

Domain::Domain(Fabric& parent, const fi_domain_attr& attributes, void* context)
    : Object(FI_CLASS_DOMAIN, domain_fid_ops, context),
      fabric(parent),
      self_progressing(wants_progress_thread(attributes)),
      threaded(self_progressing || attributes.threading != FI_THREAD_DOMAIN) {
  ops = &domain_ops;
  mr = &registration_ops;
}

constinit fi_provider identity{.version = FI_VERSION(MILLPOND_MAJOR, MILLPOND_MINOR),
                               .name = kName,
                               .getinfo = entry<get_info>,
                               .fabric = entry<open_fabric>,
                               .cleanup = [] {}};

}  // namespace mpnd::provider

extern "C" [[gnu::visibility("default")]] fi_provider* fi_prov_ini() {
  // libfabric hides a provider from any caller that asks for a later version than it declares.
  mpnd::provider::identity.fi_version = fi_version();
  return &mpnd::provider::identity;
}
