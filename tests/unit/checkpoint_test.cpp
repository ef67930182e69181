#include "change/checkpoint.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "bson/builder.h"
#include "unit/outcomes.h"

namespace leafcutter {
namespace {

using testing::HasSubstr;

Checkpoint example() {
  const CollectionState users{.uuid = "u1",
                              .rules = "r1",
                              .keeps_dropped = true,
                              .reason = "why",
                              .to_copy = {{json_value("5"), true, json_value(R"("z")")}},
                              .copied = 3,
                              .to_sweep = "s",
                              .to_redact = true,
                              .to_index = true,
                              .history = {{{"c", "d"}}, {"a"}, {"b"}}};
  return {.deployment = "rs0",
          .scope = "shop.*",
          .epoch = 7,
          .position = {ClusterTime::at(100, 2), "82AB", true},
          .collections = {{{"shop", "users"}, users}},
          .lineage = {{"u1", {{"shop", "old"}}}}};
}

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

TEST(Checkpoint, ComesBackAsItWasSaved) {
  Checkpoint checkpoint = example();
  // An open range and a sweep that has not begun are both empty, and both are work to do.
  checkpoint.collections[{"shop", "a.b"}] = {.to_copy = {KeyRange()}, .to_sweep = ""};
  checkpoint.collections[{"shop", "whole"}] = {};
  checkpoint.lineage[std::string("\0\xff", 2)] = {{"shop", "a"}, {"shop", "b"}};
  EXPECT_EQ(must(decode_checkpoint(encode(checkpoint).records)), checkpoint);
  EXPECT_EQ(must(decode_checkpoint({})), std::nullopt);
}

TEST(Checkpoint, FormatOneDecodesForEver) {
  const std::vector<Record> records{
      {"head",
       from_hex("8b00000010666f726d6174000100000003626f64790062000000026465706c6f796d656e740004"
                "000000727330000273636f7065000700000073686f702e2a001265706f63680007000000000000"
                "001174696d6500020000006400000002746f6b656e0005000000383241420008736574746c6564"
                "00010012636865636b73756d00253eedf50ee6a02100")},
      {"collection/shop.users",
       from_hex("1b01000010666f726d6174000100000003626f647900f200000005757569640002000000007531"
                "0572756c65730002000000007231086b656570735f64726f70706564000102726561736f6e0004"
                "0000007768790004636f707900350000000330002d0000001066726f6d0005000000086578636c"
                "756465735f66726f6d0001026265666f726500020000007a00000012636f706965640003000000"
                "0000000008696e6465780001057377656570000100000000730872656461637400010468617368"
                "6564000e00000002300002000000610000046e65776c795f686173686564000e00000002300002"
                "0000006200000372656e616d6573000e000000026300020000006400000012636865636b73756d"
                "00d14f6b34e687802b00")},
      {"lineage/u1",
       from_hex("4a00000010666f726d6174000100000003626f64790021000000046e616d657300150000000230"
                "000900000073686f702e6f6c6400000012636865636b73756d00570cbd883a68c63100")},
  };
  EXPECT_EQ(must(decode_checkpoint(records)), example());
}

TEST(Checkpoint, NoFlippedBitTurnsItIntoAnother) {
  const Checkpoint original = example();
  std::vector<Record> records = encode(original).records;
  for (Record& record : records) {
    for (std::size_t bit = 0; bit < 8 * record.value.size(); ++bit) {
      char& byte = record.value[bit / 8];
      const char intact = std::exchange(byte, static_cast<char>(byte ^ (1 << (bit % 8))));
      const auto decoded = decode_checkpoint(records);
      ASSERT_TRUE(!decoded || *decoded == original) << record.key << ", bit " << bit;
      byte = intact;
    }
  }
}

TEST(Checkpoint, ARecordThatIsCutOrMisplacedOrLacksItsHeadIsDamage) {
  const std::vector<Record> records = encode(example()).records;
  const Record& head = records.at(0);
  const Record& users = records.at(1);
  for (const std::vector<Record>& damaged :
       std::vector<std::vector<Record>>{{{head.key, head.value.substr(0, 20)}},
                                        {head, {"collection/shop.orders", users.value}},
                                        {users}}) {
    EXPECT_THAT(must_fail(decode_checkpoint(damaged)).message, HasSubstr("damaged"));
  }
}

TEST(Checkpoint, ANewerFormatIsRefusedAsSuch) {
  const bson::OwnedDocument newer = bson::Builder().int32("format", 2).finish();
  const std::vector<Record> records{{"head", std::string(newer.view().bytes())}};
  EXPECT_THAT(must_fail(decode_checkpoint(records)).message, HasSubstr("newer"));
}

}  // namespace
}  // namespace leafcutter
