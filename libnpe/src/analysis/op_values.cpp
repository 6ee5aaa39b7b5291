// Making a Target and an Op, and an op's program.

#include <nlohmann/json.hpp>
#include <regex>

#include "ops/lower.hpp"
#include "ops/op_file.hpp"
#include "run/loaded_op.hpp"

namespace npe {
namespace {

const std::string& op_origin() {
  static const std::string kOrigin = "the op";
  return kOrigin;
}

int release_named(const std::string& name) {
  static const std::regex kRelease(R"(v?0\.(\d\d)(\.\d{1,3}[\w.+-]{0,40})?)");
  std::smatch found;
  if (std::regex_match(name, found, kRelease)) return std::stoi(found[1]);
  throw InputError(
      fmt::format("ttnn_release: '{:.40}' is no release of ttnn, such as 0.65 or 0.81.1", name));
}

Op op_from_text(const std::string& json, std::optional<Target> target) {
  const detail::Json document = detail::parse_json(json, op_origin());
  const detail::JsonNode root(document, op_origin());
  detail::ops::Op call = detail::ops::read_op(root);
  if (!target) target.emplace(Device(detail::ops::device_named(root)));
  return Op(std::make_shared<const detail::ops::DeviceOp>(std::move(call), *target, op_origin()));
}

}  // namespace

Target::Target(const Device& device, const std::optional<std::filesystem::path>& kernel_costs,
               const std::optional<std::string>& ttnn_release) {
  const auto file =
      kernel_costs ? std::optional(std::filesystem::absolute(*kernel_costs)) : std::nullopt;
  data_ = std::make_shared<const detail::kernels::Target>(
      device, detail::program::load_kernel_costs(device.arch(), kernel_costs), file,
      ttnn_release ? release_named(*ttnn_release) : detail::kernels::kNewestRelease);
}

const Device& Target::device() const { return data_->device; }

std::string Target::ttnn_release() const { return fmt::format("0.{}", data_->release); }

bool Target::operator==(const Target& other) const {
  return data_ == other.data_ ||
         (device().config() == other.device().config() &&
          data_->costs.cycles == other.data_->costs.cycles &&
          data_->release == other.data_->release && data_->constants == other.data_->constants);
}

Op::Op(const std::string& json, const std::optional<Device>& device)
    : Op(op_from_text(json, device ? std::optional(Target(*device)) : std::nullopt)) {}
Op::Op(const std::string& json, const Target& target) : Op(op_from_text(json, target)) {}

const std::string& Op::function() const { return data_->function; }
const Target& Op::target() const { return data_->target; }

std::vector<std::pair<std::string, TensorSpec>> Op::inputs() const {
  std::vector<std::pair<std::string, TensorSpec>> named;
  const detail::ops::Op call = data_->pinned();
  named.reserve(call.inputs.size());
  for (const detail::kernels::Input& input : call.inputs) named.emplace_back(input.name, input);
  return named;
}

std::vector<TensorSpec> Op::outputs() const {
  return {data_->outputs.begin(), data_->outputs.end()};
}

std::vector<Op> Op::device_ops() const {
  const std::vector<Op> parts = detail::ops::parts_of(*data_);
  return parts.empty() ? std::vector{*this} : parts;
}

std::string Op::json() const {
  return detail::ops::op_document(data_->pinned(), target())
      .dump(-1, ' ', false, detail::Json::error_handler_t::replace);
}

bool Op::operator==(const Op& other) const {
  return data_->call.content() == other.data_->call.content() && target() == other.target();
}

std::size_t Op::hash() const { return std::hash<std::string>()(data_->call.content()); }

Program lower(const Op& op) { return detail::run::make_program(op, {op.function(), {}, {}, {}}); }

}  // namespace npe
