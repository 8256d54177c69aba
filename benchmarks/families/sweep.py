"""Everything that users call, on synthetic shapes that nothing was tuned to, worst first.

`--only` takes a part ("estimators", "jobs", "whole job", "commands") or any text of a case's name,
such as "SVC" or "200 classes".
"""

from benchmarks.harness import Options
from benchmarks.width.commands import time_commands
from benchmarks.width.estimators import estimator_gaps
from benchmarks.width.gaps import print_gaps
from benchmarks.width.jobs import job_gaps
from benchmarks.width.whole_job import time_whole_job


def main(options: Options) -> None:
    print_gaps("Estimators, on synthetic tables", estimator_gaps(options))
    print_gaps("Other jobs, on synthetic tables", job_gaps(options))
    time_whole_job(options)
    time_commands(options)
