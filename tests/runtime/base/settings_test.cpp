#include "runtime/base/settings.hpp"

#include <cstdlib>

#include "runtime/base/status.hpp"
#include "tests/support/expect.hpp"

namespace mpnd {
namespace {

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

std::string read_as(const char* name, const char* typed) {
  const ScopedVariable variable(name, typed);
  mpnd_setting setting;
  return mpnd_setting_get(name, &setting) == MPND_OK ? setting.value : "refused";
}

TEST(Settings, ValuesAreReadAsPeopleTypeThem) {
  for (const char* typed : {"64k", "64 KiB", "65536", "0x10000", " 64KB\r", "\"64K\"", "0.0625M"}) {
    EXPECT_EQ(read_as("MPND_LOANS_MAX", typed), "64K") << typed;
  }
  EXPECT_EQ(read_as("MPND_LOANS_MAX", "1.5G"), "1536M");
  EXPECT_EQ(read_as("MPND_LOANS_MAX", " \r"), "256M");
  EXPECT_EQ(read_as("MPND_STATS", "Yes"), "on");
  EXPECT_EQ(read_as("MPND_NUMA", "OFF\r\n"), "off");
  EXPECT_EQ(read_as("MPND_TRANSPORTS", "SHM, shm,"), "shm");
  EXPECT_EQ(read_as("MPND_SPIN", "1.5 ms"), "1500us");
  EXPECT_EQ(read_as("MPND_LOG", "Debug"), "debug");
  EXPECT_EQ(read_as("MPND_JOB_KEY", "sesame"), "(hidden)");
}

TEST(Settings, AmbiguousAndImpossibleValuesAreRefused) {
  for (const char* typed : {"4XB", "-1", "1,5M", "1.5", "nan", "inf", "1e30", "2T", "K", "0x"}) {
    EXPECT_EQ(read_as("MPND_LOANS_MAX", typed), "refused") << typed;
  }
  EXPECT_EQ(read_as("MPND_SPIN", "5"), "refused");
  EXPECT_EQ(read_as("MPND_TRANSPORTS", ","), "refused");
  EXPECT_EQ(read_as("MPND_STATS", "maybe"), "refused");
}

TEST(Settings, ABadValueNamesTheVariableTheValueAndWhatIsAccepted) {
  const ScopedVariable variable("MPND_UNEXPECTED_MAX", "4XB\x1b");
  EXPECT_STATUS(guarded([] { read_settings(); }), MPND_ERR_SETTING,
                R"(MPND_UNEXPECTED_MAX="4XB\x1b": not accepted; use a size from 1M to 1T)");
}

TEST(Settings, TheProgramOverridesTheEnvironment) {
  EXPECT_FALSE(read_settings().chosen(&Settings::loans_max));
  const ScopedVariable variable("MPND_LOANS_MAX", "1");
  {
    const test::ScopedSetting setting("loans_max", "2");
    EXPECT_STATUS(mpnd_setting_set("MPND_LOANS_MAX", "many"), MPND_ERR_SETTING);
    EXPECT_EQ(read_settings().loans_max, 2);
  }
  EXPECT_EQ(read_settings().loans_max, 1);
  EXPECT_TRUE(read_settings().chosen(&Settings::loans_max));
}

TEST(Settings, AnUnknownNameWarnsOnceAndSuggestsTheNearest) {
  const ScopedVariable variable("MPND_TRANSPORT\n", "shm");
  testing::internal::CaptureStderr();
  read_settings();
  read_settings();
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(printed.ends_with("\\x0a is not a setting; did you mean MPND_TRANSPORTS?\n"));
  EXPECT_EQ(std::ranges::count(printed, '\n'), 1);
  EXPECT_STATUS(mpnd_setting_set("MPND_STAT", "1"), MPND_ERR_SETTING, "MPND_STATS?");
}

}  // namespace
}  // namespace mpnd
