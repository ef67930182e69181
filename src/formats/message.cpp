#include "formats/message.h"

namespace leafcutter::formats {

Result<> append_message(const LogChange& /*change*/, const Route& /*route*/,
                        const LogConfig& /*log*/, std::string& /*out*/) {
  return halt("this version has no logs");
}

}  // namespace leafcutter::formats
