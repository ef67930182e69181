#include "bson/partition_hash.h"

// The newer interface allocates, and has no MD5 in FIPS mode. Nothing here needs it to be secure.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>

#include <array>
#include <cstdlib>

#include "bson/identity.h"

namespace leafcutter::bson {
namespace {

/// The place of a type in MongoDB's sort order. Types that can be equal share one.
std::int32_t rank_of(Type type) {
  // By the type's number, from `missing` to `decimal128`.
  constexpr std::array ranks{0, 10, 15, 20, 25, 30, 0,  35, 40, 45,
                             5, 50, 55, 60, 15, 65, 10, 47, 10, 10};
  if (type == Type::min_key) return -1;
  if (type == Type::max_key) return 127;
  return ranks.at(static_cast<std::size_t>(type));
}

class Digest {
 public:
  Digest() {
    MD5_Init(&state_);
    add_number(std::int32_t{0});  // The server's seed.
  }

  /// `name` is with its NUL, or empty for the id itself.
  void add(std::string_view name, Value value) {
    add_number(rank_of(value.type));
    add_bytes(name);
    switch (value.type) {
      case Type::int32:
        return add_number(value.as_integer());
      case Type::float64:
      case Type::decimal128:
      case Type::code_with_scope:
        return add_bytes(std::string_view(canonical_id(value)).substr(1));
      case Type::document:
      case Type::array:
        return add_members(value);
      default:
        return add_bytes(value.bytes);
    }
  }

  [[nodiscard]] std::int64_t finish() {
    std::array<unsigned char, MD5_DIGEST_LENGTH> bytes{};
    MD5_Final(bytes.data(), &state_);
    return load<std::int64_t>(reinterpret_cast<const char*>(bytes.data()));
  }

 private:
  void add_members(Value container) {
    std::size_t index = 0;
    for (const Element& member : container.as_document()) {
      // The names in an array mean nothing, and need not be right.
      const std::string name =
          container.type == Type::array ? std::to_string(index++) : std::string(member.name);
      add({name.c_str(), name.size() + 1}, member.value);
    }
    add_number(rank_of(Type::missing));
  }

  void add_bytes(std::string_view bytes) { MD5_Update(&state_, bytes.data(), bytes.size()); }

  template <class Number>
  void add_number(Number number) {
    MD5_Update(&state_, &number, sizeof number);
  }

  MD5_CTX state_{};
};

}  // namespace

std::int64_t partition_hash(Value id) {
  Digest digest;
  digest.add({}, id);
  return digest.finish();
}

std::int32_t partition_of(Value id, std::int32_t count) {
  return 1 + static_cast<std::int32_t>(std::abs(partition_hash(id) % count));
}

}  // namespace leafcutter::bson
