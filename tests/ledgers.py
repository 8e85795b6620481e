"""Running the ledger of components, and proving and checking what it has settled, without any cover."""

import json

import sdn_exact as sx
from sdn_exact.checker.answers import check_argument
from sdn_exact.checker.stream import RecordReader
from sdn_exact.geometry.problems import region_problem
from sdn_exact.islands.components import ComponentLedger
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.components import settled
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import StatedFinding
from sdn_exact.proofs.answers import answer_all
from sdn_exact.runtime.work import Work
from sdn_solvers.clause_search import ClauseSearch


def every_cell(network):
    """Return convex cells that cover the domain."""
    forms = Forms(network, network.box())
    keys = [*map(tuple, sx.regions(network, workers=1, progress=False).region_complex.keys.tolist())]
    if network.continuous:
        return [*map(Subregion, keys)]
    cut = ((key, ClauseSearch(region_problem(forms, key), compiled=True).cells()) for key in keys)
    return [Subregion(key, cell.rows) for key, cells in cut for cell in cells]


class Settling:
    def __init__(self, network, radius, cells=(), points=()):
        self.forms, self.thresholds = Forms(network, network.box()), Thresholds.read(radius, 0)
        self.ledger, self.cells, self.points = ComponentLedger(self.forms, self.thresholds, Work(1)), cells, points
        for cell in cells:
            self.ledger.settle_cell(cell)
        for point in points:
            self.ledger.settle_point(point)

    @property
    def witnesses(self):
        return [island.witness for island in self.ledger.islands]

    def argument(self, witnesses=None, complete=True, radius=None):
        thresholds = self.thresholds if radius is None else Thresholds.read(radius, 0)
        findings = [StatedFinding("island", one) for one in (self.witnesses if witnesses is None else witnesses)]
        return settled(PatternSystems(self.forms), thresholds, self.cells, self.points, findings, complete)

    def records(self, **claim):
        return json.loads(json.dumps([*answer_all(self.argument(**claim), self.ledger.answer)]))

    def check(self, records, **claim):
        """Raise unless the records prove the claim."""
        check_argument(self.argument(**claim), RecordReader(records))
