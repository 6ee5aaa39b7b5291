#include "threads.hpp"

#include <chrono>
#include <optional>
#include <thread>

namespace npe::bindings {
namespace {

// The GIL guards both.
int calls_at_work = 0;
std::optional<std::thread::id> ending_thread;

thread_local bool is_worker = false;

void wait_for_other_threads() {
  // After a fork, the count has calls whose threads do not exist.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  ending_thread = std::this_thread::get_id();
  while (calls_at_work > 0 && std::chrono::steady_clock::now() < deadline) {
    const pybind11::gil_scoped_release released;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace

GilReleased::GilReleased() {
  stop_if_python_is_ending();
  ++calls_at_work;
  state_ = PyEval_SaveThread();
}

GilReleased::~GilReleased() {
  PyEval_RestoreThread(state_);
  --calls_at_work;
}

void stop_if_python_is_ending() {
  if (!ending_thread || is_worker || ending_thread == std::this_thread::get_id()) return;
  PyErr_SetNone(PyExc_SystemExit);
  throw pybind11::error_already_set();
}

void mark_as_worker() { is_worker = true; }

void stop_threads_at_exit() {
  pybind11::module_::import("atexit").attr("register")(
      pybind11::cpp_function(wait_for_other_threads));
}

}  // namespace npe::bindings
