#include "support/fields.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/split.hpp>

namespace npe::detail::inline support {

std::vector<std::string> keys_in(std::string_view field_list) {
  std::string list(field_list);
  for (const char* part : {" ", "tile.", "time."}) boost::erase_all(list, part);
  std::vector<std::string> keys;
  boost::split(keys, list, boost::is_any_of(","));
  return keys;
}

}  // namespace npe::detail::inline support
