#include "rules/hmac.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace leafcutter {
namespace {

/// Going on would write something other than the hash in place of the value.
void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL cannot compute HMAC-SHA-256");
}

const unsigned char* as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

class KeyedContext {
 public:
  EVP_MAC_CTX* restart(std::string_view key) {
    if (context_ && key == key_) {
      require(EVP_MAC_init(context_.get(), nullptr, 0, nullptr) == 1);
      return context_.get();
    }
    const std::unique_ptr<EVP_MAC, decltype(&EVP_MAC_free)> mac(
        EVP_MAC_fetch(nullptr, OSSL_MAC_NAME_HMAC, nullptr), &EVP_MAC_free);
    require(mac != nullptr);
    context_.reset(EVP_MAC_CTX_new(mac.get()));
    key_ = key;
    std::string digest = OSSL_DIGEST_NAME_SHA2_256;
    const std::array parameters{
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
        OSSL_PARAM_construct_end()};
    require(context_ &&
            EVP_MAC_init(context_.get(), as_bytes(key_), key_.size(), parameters.data()) == 1);
    return context_.get();
  }

 private:
  std::unique_ptr<EVP_MAC_CTX, decltype(&EVP_MAC_CTX_free)> context_{nullptr, &EVP_MAC_CTX_free};
  std::string key_;
};

}  // namespace

HexDigest hmac_sha256(std::string_view key, std::string_view prefix, std::string_view message) {
  thread_local KeyedContext keyed;
  EVP_MAC_CTX* context = keyed.restart(key);
  std::array<unsigned char, 32> digest{};
  std::size_t length = 0;
  require((prefix.empty() || EVP_MAC_update(context, as_bytes(prefix), prefix.size()) == 1) &&
          EVP_MAC_update(context, as_bytes(message), message.size()) == 1 &&
          EVP_MAC_final(context, digest.data(), &length, digest.size()) == 1);
  constexpr std::string_view digits = "0123456789abcdef";
  HexDigest text{};
  for (std::size_t at = 0; at < digest.size(); ++at) {
    text[2 * at] = digits[digest[at] >> 4];
    text[2 * at + 1] = digits[digest[at] & 0xf];
  }
  return text;
}

}  // namespace leafcutter
