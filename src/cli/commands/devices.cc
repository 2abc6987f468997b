#include <map>

#include "cli/commands/commands.h"
#include "cli/json.h"
#include "cli/text.h"
#include "neurun/report.h"

namespace neurun::cli {

ExitCode execute(const DevicesArguments& arguments) {
  std::map<std::string, int> counts;
  std::vector<Row> rows{{"backend", "index", "kind", "device", "detail"}};
  Json list = Json::array();
  for (const DeviceInfo& device : list_devices()) {
    const int index = counts[device.backend]++;
    rows.push_back(device.usable
                       ? Row{device.backend, std::to_string(index), device.is_gpu ? "GPU" : "CPU",
                             printable(device.name), printable(device.detail)}
                       : Row{device.backend, "-", "-", "unusable", printable(device.detail)});
    list.push_back({{"backend", device.backend},
                    {"usable", device.usable},
                    {"index", device.usable ? Json(index) : Json()},
                    {"is_gpu", device.is_gpu},
                    {"name", device.name},
                    {"detail", device.detail}});
  }
  if (arguments.json) {
    print_json({{"devices", list}});
  } else {
    print_table("<><<<", rows);
  }
  return ExitCode::kSuccess;
}

}  // namespace neurun::cli
