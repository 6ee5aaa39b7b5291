#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/config.hpp"
#include "npe/program_builder.hpp"

namespace npe::detail::program {

std::span<const device::EmbeddedFile> embedded_kernel_costs();

/// What kernels cost in software: ttnn's, and the silicon benchmarks' with the card that they ran
/// on. These belong to those programs and not to the device, and depend on neither size nor count.
struct KernelCosts {
  std::map<std::string, double> cycles;  ///< Such as "l1-write.issue".
  Core full_grid;                        ///< 0 by 0: all the device's workers.
  std::vector<int> harvested_rows;
  std::vector<int> harvested_columns;
  std::vector<int> harvested_dram_channels;
};

/// The text of an architecture's built-in file; for other chips, one with no costs.
std::string builtin_kernel_costs(const std::string& arch);

/// Without a file, the architecture's built-in ones. So too for the ops' costs that a file lacks.
KernelCosts load_kernel_costs(const std::string& arch,
                              const std::optional<std::filesystem::path>& file);

/// The device with the harvesting of the card that was measured.
device::Device as_measured(device::Device device, const KernelCosts& costs);

}  // namespace npe::detail::program
