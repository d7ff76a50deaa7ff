"""An import-linter contract. `acyclic_siblings` overlooks a cycle between a package and its own modules."""

from graphlib import CycleError, TopologicalSorter

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output
from importlinter.application.contract_utils import AlertLevel, remove_ignored_imports


class AcyclicModules(Contract):
    ignored_imports = fields.SetField(subfield=fields.ImportExpressionField(), required=False)

    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        warnings = remove_ignored_imports(graph, self.ignored_imports, AlertLevel.WARN)
        importers = {module: graph.find_modules_that_directly_import(module) for module in graph.modules}
        try:
            TopologicalSorter(importers).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1]}, warnings=warnings)
        return ContractCheck(kept=True, warnings=warnings)

    def render_broken_contract(self, check: ContractCheck) -> None:
        output.print_error(" -> ".join(check.metadata["cycle"]))
