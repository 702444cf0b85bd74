"""Programs under Open MPI's launcher, MILLPOND_MPIRUN. They are in the folder MILLPOND_BIN."""

import json
import os
import re
import subprocess
import unittest
from pathlib import Path

BIN = Path(os.environ["MILLPOND_BIN"])
MPIRUN = os.environ["MILLPOND_MPIRUN"]
TWO_HOSTS = Path(__file__).resolve().parents[1] / "support/two_hosts"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MPND_")}
ENVIRONMENT |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


class Case(unittest.TestCase):
    def launch(self, hosts, program, *arguments, within=(), fails=False, **settings):
        if not (BIN / program).exists():
            self.skipTest(f"{program} is not built")
        result = subprocess.run(
            [*within, MPIRUN, "--bind-to", "none", "-H", hosts, BIN / program, *arguments],
            env=ENVIRONMENT | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )
        if within and result.returncode == 77:
            self.skipTest(result.stderr)
        self.assertEqual(result.returncode != 0, fails, result.stdout + result.stderr)
        return result


class OneHost(Case):
    def run_ranks(self, ranks, *command, **options):
        return self.launch(f"localhost:{ranks}", *command, **options)

    def test_the_job_calls(self):
        output = self.run_ranks(3, "test_job", "--gtest_filter=Together.*").stdout
        self.assertEqual(output.count("[  PASSED  ]"), 3)
        self.assertNotIn("SKIPPED", output)

    def test_the_examples_use_the_launchers_ranks(self):
        for ranks, example, line in [
            (3, "ranks", "rank 0 of 3 heard from 2 over shm"),
            (2, "pingpong", "2000 messages"),
            (3, "halo", "halo: 3 ranks"),
            (5, "hash_table", "5 ranks counted 2000 keys, 0 wrongly"),
        ]:
            self.assertEqual(self.run_ranks(ranks, f"example_{example}").stdout.count(line), 1)

    def test_perf_prints_each_line_once(self):
        output = self.run_ranks(2, "millpond", "perf", "--json", "--size=20k", "--seconds=0.001")
        lines = [json.loads(line) for line in output.stdout.splitlines()]
        self.assertEqual([line["test"] for line in lines], ["latency", "rate", "bandwidth"])
        self.assertTrue(all(line["median"] > 0 for line in lines))

    def test_perf_refuses_three_ranks(self):
        self.assertIn("2 ranks, not 3", self.run_ranks(3, "millpond", "perf", fails=True).stderr)


class TwoHosts(Case):
    def run_ranks(self, each, *command, **settings):
        if not (BIN.parent / "lib/millpond/ofi.so").exists():
            self.skipTest("the ofi transport is not built")
        return self.launch(f"host0:{each},host1:{each}", *command, within=[TWO_HOSTS], **settings)

    def test_the_halo_goes_over_shm_within_a_host_and_over_the_network_between_them(self):
        result = self.run_ranks(2, "example_halo", MPND_STATS="on")
        self.assertIn("halo: 4 ranks, 100 steps, total heat 1.000000000", result.stdout)
        ranks = [
            {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)}
            for line in result.stderr.splitlines()
            if "messages_sent=" in line
        ]
        # Each sends 100 rows to a neighbour on its own host and 100 to one on the other. Then three
        # send their totals to rank 0, two of them from afar.
        counts = [(each["messages_sent"], each["network_messages_sent"]) for each in ranks]
        self.assertEqual(sorted(counts), [(200, 100), (201, 100), (201, 101), (201, 101)])

    def test_each_rank_names_the_transport_to_its_neighbour(self):
        lines = sorted(self.run_ranks(2, "example_ranks").stdout.splitlines())
        self.assertEqual([line.split()[-1] for line in lines], ["ofi", "shm", "ofi", "shm"])

    def test_perf_measures_the_network(self):
        result = self.run_ranks(1, "millpond", "perf", "--size=100k", "--seconds=0.001")
        self.assertRegex(result.stdout, r"(?s)Two ranks over ofi.*latency.*rate.*bandwidth")


if __name__ == "__main__":
    unittest.main()
