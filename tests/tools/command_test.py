"""The millpond command, as a user runs it. MILLPOND_COMMAND is its path."""

import json
import os
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

COMMAND = os.environ["MILLPOND_COMMAND"]
ROOT = Path(__file__).resolve().parents[2]
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith("MPND_")}
CLEAN["MPND_INTERFACE"] = "lo"  # Trying a network listens on it.


def millpond(*arguments, stdout=subprocess.PIPE, cpus=None, **settings):
    return subprocess.run(
        [COMMAND, *arguments],
        env=CLEAN | settings,
        stdout=stdout,
        stderr=subprocess.PIPE,
        preexec_fn=cpus and (lambda: os.sched_setaffinity(0, cpus)),
        text=True,
        timeout=100,
    )


class Case(unittest.TestCase):
    def output(self, *arguments, **options):
        result = millpond(*arguments, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def assert_fails(self, result, status, *words):
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertFalse(result.stdout)
        for word in words:
            self.assertIn(word, result.stderr)


class Usage(Case):
    def test_help_names_commands_and_options(self):
        self.assertRegex(self.output("--help"), r"(?s)info.*perf")
        self.assertIn("--json", self.output("info", "--help"))
        self.assertRegex(self.output("perf", "--help"), r"(?s)bandwidth.*--size.*--json")

    def test_misuse_names_the_mistake(self):
        self.assert_fails(millpond(), 2, "info", "perf")
        self.assert_fails(millpond("inf"), 2, "inf")
        self.assert_fails(millpond("perf", "speed"), 2, "speed", "latency")
        for size in ("4XB", "-1", "1000T"):
            self.assert_fails(millpond("perf", "--size", size), 2, "--size", size)
        for seconds in ("0", "nan", "soon"):
            self.assert_fails(millpond("perf", "--seconds", seconds), 2, "--seconds", seconds)

    def test_a_bad_setting_is_named_with_its_value(self):
        for command in ("info", "perf"):
            result = millpond(command, MPND_UNEXPECTED_MAX="4XB")
            self.assert_fails(result, 1, "MPND_UNEXPECTED_MAX", "4XB")

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:
            self.assert_fails(millpond("info", stdout=full), 1, "No space")


class Info(Case):
    def test_topology_follows_the_affinity(self):
        cpu = max(os.sched_getaffinity(0))
        topology = json.loads(self.output("info", "--json", cpus={cpu}))["topology"]
        self.assertEqual(topology["allowed_cpus"], [cpu])
        self.assertTrue(any(cpu in node["cpus"] for node in topology["nodes"]))

    def test_settings_show_their_value_and_origin(self):
        info = json.loads(self.output("info", "--json", MPND_UNEXPECTED_MAX="65536 KiB"))
        settings = {each["name"]: (each["value"], each["origin"]) for each in info["settings"]}
        self.assertEqual(settings["MPND_UNEXPECTED_MAX"], ("64M", "environment"))
        self.assertEqual(settings["MPND_LOG"], ("warn", "default"))

    def test_text_has_the_version_and_every_transport_and_setting(self):
        info, text = json.loads(self.output("info", "--json")), self.output("info")
        self.assertIn(self.output("--version"), text)
        self.assertRegex(text, r"shm +usable")
        for each in info["transports"] + info["settings"]:
            self.assertIn(each["name"], text)

    def test_the_job_key_stays_hidden(self):
        for form in ([], ["--json"]):
            self.assertNotIn("swordfish", self.output("info", *form, MPND_JOB_KEY="swordfish"))

    def test_a_misspelt_setting_suggests_the_right_one(self):
        result = millpond("info", MPND_STAT="on")
        self.assertEqual(result.returncode, 0)
        self.assertIn("MPND_STATS", result.stderr)


class Perf(Case):
    def lines(self, *arguments, **options):
        output = self.output("perf", "--json", "--seconds", "0.001", *arguments, **options)
        return [json.loads(line) for line in output.splitlines()]

    def test_every_test_runs_at_every_size_asked_for(self):
        lines = self.lines("--size", "3", "--size", "20k")
        units = [("latency", "ns"), ("rate", "M/s"), ("bandwidth", "GB/s")]
        self.assertEqual(
            [(line["test"], line["unit"], line["size"]) for line in lines],
            [(*test, size) for test in units for size in (3, 20480)],
        )
        self.assertTrue(all(line["median"] > 0 for line in lines))

    def test_large_plain_messages_arrive_whole(self):
        (line,) = self.lines("--size", "300001", "bandwidth", "--plain", "--touch")
        self.assertEqual((line["size"], line["memory"]), (300001, "plain"))

    def test_empty_messages_on_one_cpu(self):
        (line,) = self.lines("latency", "--size", "0", cpus={min(os.sched_getaffinity(0))})
        self.assertGreater(line["median"], 0)

    def test_the_table_has_a_line_for_each_usual_size(self):
        table = self.output("perf", "latency", "--seconds", "0.001")
        self.assertRegex(table, r"latency +8 .*ns.*\nlatency +1K .*\nlatency +16K ")

    def test_the_death_of_one_of_its_processes_is_a_failure(self):
        arguments = [COMMAND, "perf", "latency", "--seconds", "60"]
        with subprocess.Popen(arguments, env=CLEAN, stderr=subprocess.PIPE, text=True) as perf:
            try:
                children = Path(f"/proc/{perf.pid}/task/{perf.pid}/children")
                if not children.exists():
                    self.skipTest("this kernel does not list a process's children")
                while len(pair := children.read_text().split()) < 2:
                    self.assertIsNone(perf.poll())
                    time.sleep(0.01)
                os.kill(int(pair[1]), signal.SIGKILL)
                self.assertEqual(perf.wait(timeout=30), 1)
                self.assertIn("millpond: ", perf.stderr.read())
                self.assertFalse(Path("/proc", pair[0]).exists())
            finally:
                perf.kill()


class SettingsPage(Case):
    def test_it_is_current(self):
        page = subprocess.check_output(
            [sys.executable, ROOT / "tools/settings_page"],
            input=self.output("info", "--json"),
            text=True,
        )
        self.maxDiff = None
        advice = "run: millpond info --json | tools/settings_page > docs/settings.md"
        self.assertEqual((ROOT / "docs/settings.md").read_text(), page, advice)


if __name__ == "__main__":
    unittest.main()
