"""The millpond command, as a user runs it. MILLPOND_COMMAND is its path."""

import contextlib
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


class Stat(Case):
    """hung.c says what state its process is in."""

    @contextlib.contextmanager
    def hung(self, *arguments, library="millpond"):
        program = [Path(COMMAND).with_name(f"hung_{library}"), *arguments]
        pipe = subprocess.PIPE
        with subprocess.Popen(program, env=CLEAN, stdin=pipe, stdout=pipe, text=True) as process:
            try:
                self.assertEqual(process.stdout.readline(), "ready\n")
                yield str(process.pid)
                process.send_signal(signal.SIGCONT)
                process.stdin.close()
                self.assertEqual(process.wait(timeout=30), 0)
            finally:
                process.kill()

    def stat(self, library="millpond"):
        with self.hung(library=library) as pid:
            os.kill(int(pid), signal.SIGSTOP)
            return json.loads(self.output("stat", pid, "--json"))

    def test_a_stopped_process_shows_what_is_unmatched_oldest_first(self):
        for library in ("millpond", "static"):
            sender, receiver = self.stat(library)["endpoints"]
            self.assertEqual(
                [tuple(each.values()) for each in receiver["oldest_messages"]],
                [(0, "0x7", 10), (0, "0x5", 20), (0, "0x6", 1 << 20)],
            )
            tags = [int(each["tag"], 16) for each in receiver["oldest_receives"]]
            self.assertEqual(tags, list(range(100, 108)))
            queues = receiver["queues"]
            self.assertEqual((queues["posted"], queues["unexpected"]), (20, 3))
            self.assertEqual(
                [tuple(each.values()) for each in sender["oldest_receives"]],
                [(None, "0x1200", "0xff", 16), (1, "0x3", "0x0", 32)],
            )
            self.assertEqual(sender["waiting_sends"], [{"peer": 1, "tag": "0x6", "length": 1 << 20}])

    def test_bytes_are_counted_by_peer_transport_and_protocol(self):
        sender, receiver = self.stat()["endpoints"]
        total = 30 + (1 << 20)
        (peer,) = sender["peers"]
        self.assertEqual((peer["peer"], peer["messages_sent"], peer["bytes_sent"]), (1, 3, total))
        self.assertEqual(receiver["transports"]["shm"]["bytes_received"], total)
        statistics = sender["statistics"]
        self.assertEqual((statistics["bytes_sent"], statistics["bytes_offered"]), (total, 1 << 20))

    def test_a_pool_shows_its_use_and_a_printable_name(self):
        (pool,) = [each for each in self.stat()["pools"] if each["purpose"] == "?widgets"]
        self.assertEqual((pool["object_size"], pool["held"], pool["gets"]), (48, 3, 1003))
        self.assertEqual(sum(node["held"] for node in pool["nodes"]), 3)
        self.assertEqual(sum(node["objects"] for node in pool["nodes"]), pool["objects"])
        self.assertLess(pool["cache_hits"], 1003)
        if not os.environ.get("MILLPOND_SANITIZE"):  # Under a sanitizer gets may take the slow path.
            self.assertGreater(pool["cache_hits"], 990)

    def test_the_text_has_tables(self):
        with self.hung() as pid:
            text = self.output("stat", pid)
        self.assertRegex(text, r"\?widgets +48 ")
        self.assertRegex(text, r"Endpoint 0: oldest unmatched receives\n.*\n +any +0x1200 +0xff +16")

    def test_a_process_that_keeps_freeing_its_state_harms_neither_side(self):
        with self.hung("churn") as pid:
            for _ in range(10):
                result = millpond("stat", pid, "--json")
                if result.returncode != 0:
                    self.assert_fails(result, 1, "kept changing")

    def test_a_wrong_process_is_named(self):
        self.assert_fails(millpond("stat", "2147483647"), 1, "2147483647", "no such process")
        for pid in ([], ["0"], ["me"]):
            self.assert_fails(millpond("stat", *pid), 2, "PID")
        result = millpond("stat", str(os.getpid()))
        if "ptrace_scope" not in result.stderr:
            self.assert_fails(result, 1, "has not loaded millpond")

    def test_another_user_is_refused(self):
        nobody = ["setpriv", "--reuid=65534", "--inh-caps=+dac_read_search"]
        nobody += ["--ambient-caps=+dac_read_search"]  # To reach the build, wherever it is.
        if os.geteuid() != 0 or subprocess.call([*nobody, "true"]) != 0:
            self.skipTest("it cannot become another user")
        with self.hung() as pid:
            # LeakSanitizer cannot trace a process that has changed its user.
            env = CLEAN | {"ASAN_OPTIONS": "detect_leaks=0"}
            command = [*nobody, COMMAND, "stat", pid]
            result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=100)
        self.assert_fails(result, 1, "permission denied")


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
