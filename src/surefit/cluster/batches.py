"""Sending a table that this process reads to the workers, a part at a time."""

from surefit.cluster.connection import count_threads, current_client
from surefit.cluster.host import ClusterHost
from surefit.runtime.run import Run
from surefit.table.features import Features
from surefit.table.large.parted import Batches, Outline, outline_of, stand_in
from surefit.table.schema import Schema


class ScatteredBatches(Batches):
    """The workers need not see the file. The parts of a lost one are read from it again."""

    def features(self, schema: Schema) -> Features:
        client = current_client(self.run)
        n_threads = count_threads(client, self.run)
        outlines: dict[int, Outline] = {}

        def load(host: ClusterHost, lost: set[int] | None, run: Run) -> None:
            for number, part in enumerate(self.parts(schema, n_threads)):
                if number not in outlines or (lost and number in lost):
                    host.put(number, part, part.n_rows, run)
                    outlines[number] = outline_of(part)

        return stand_in(outlines, ClusterHost(client, load, self.run))
