#pragma once

#include <pybind11/pybind11.h>

// Python ends by killing any other thread that asks for the GIL, which C++ does not survive. So the
// work of such threads is stopped just before, with SystemExit.
namespace npe::bindings {

/// Lets other threads run Python while this one works in C++.
class GilReleased {
 public:
  GilReleased();
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased();

 private:
  PyThreadState* state_ = nullptr;
};

/// Needs the GIL.
void stop_if_python_is_ending();
/// For a thread of the library's own, which the call that started it stops.
void mark_as_worker();
void stop_threads_at_exit();

}  // namespace npe::bindings
