// Stepping. It keeps the GIL, since callbacks need it and two threads must not step at once.

#include "npe/network.hpp"

#include <pybind11/functional.h>

#include "module.hpp"

namespace npe::bindings {
namespace {

std::int64_t whole_from(py::handle value) { return from_python<std::int64_t>(value); }

// As `_place` in npe/_synthetic/network.py makes it.
Place place_from(const py::tuple& place) {
  const std::string kind = text_from(place[0]);
  if (kind == "core") return from_python<Core>(place[1]);
  if (kind == "tile") return from_python<Coord>(place[1]);
  if (kind == "bank") return Bank{from_python<int>(place[1])};
  return Page{{.page_bytes = whole_from(place[2])}, whole_from(place[1])};
}

void inject(Network& network, const std::string& kind, py::handle time, py::handle core,
            const py::tuple& place, py::handle bytes, std::uint64_t tag, const py::tuple& flags) {
  const TransferOptions options{.noc = from_python<Noc>(flags[0]),
                                .vc = from_python<int>(flags[1]),
                                .posted = from_python<bool>(flags[2]),
                                .linked = from_python<bool>(flags[3]),
                                .loopback = from_python<bool>(flags[4])};
  if (kind == "multicast") {
    return network.multicast(whole_from(time), from_python<Core>(core), from_python<Core>(place[0]),
                             from_python<Core>(place[1]), whole_from(bytes), tag, options);
  }
  std::invoke(kind == "read" ? &Network::read : &Network::write, network, whole_from(time),
              from_python<Core>(core), place_from(place), whole_from(bytes), tag, options);
}

using Times = std::tuple<std::uint64_t, Cycle, Cycle, Cycle>;

// The callback is only borrowed, or Python could never collect a cycle through it.
bool advance(Network& network, py::handle time, const std::function<void(Times)>& callback) {
  const Control control = control_of(py::none());
  network.on_completion([&](const Completion& done) { callback(done.fields()); });
  if (time.is_none()) return network.advance_to_completion(control);
  network.advance_to(whole_from(time), control);
  return true;
}

}  // namespace

void bind_network(py::module_& module) {
  py::class_<Network>(module, "Network")
      .def(py::init<const Device&, Model>())
      .def("inject", inject)
      .def("advance", advance)
      .def_property_readonly("now", &Network::now)
      .def_property_readonly("in_flight", &Network::in_flight);
}

}  // namespace npe::bindings
