"""The columns of a long table that say whose each row is."""

from collections.abc import Mapping

from foray.imports import columns
from foray.imports.sheets import SAMPLE_ROWS, Sheet

ROLES = {
    "environment": ("task", "environment", "env", "env id", "env name", "environment name", "game"),
    "label": ("label", "agent", "algorithm", "algo", "method", "model"),
    "seed": ("seed", "random seed"),
    "run": ("run", "run id", "run name", "trial", "replicate", "repeat"),
    "means": ("already means",),
    "phase": ("phase", "split", "mode"),
    "tag": ("tag", "metric", "key", "variable", "name"),
}
_VARIANTS = ("variant", "group", "condition", "config", "setting", "experiment")
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": False}


class IdColumns:
    def __init__(
        self, sheet: Sheet, by_plain: Mapping[str, str], places: Mapping[str, int]
    ) -> None:
        """`by_plain` gives a column's name from its plain form, and `places` its number."""
        self._sheet, self._places = sheet, places
        self.roles = {
            role: found
            for role, options in ROLES.items()
            if (found := [by_plain[option] for option in options if option in by_plain])
        }
        """Each role's columns, the likeliest first."""
        if "value" not in by_plain and "tag" in self.roles:
            self.roles.setdefault("run", self.roles.pop("tag"))
        variants = [by_plain[name] for name in _VARIANTS if name in by_plain]
        if varied := [name for name in variants if len(set(self._cells(name))) > 1]:
            self.roles.setdefault("label", []).extend(varied)
        if "phase" not in self.roles:
            taken = {name for names in self.roles.values() for name in names}
            free = (name for name in by_plain.values() if name not in taken)
            if phases := next(filter(self._holds_phases, free), None):
                self.roles["phase"] = [phases]

    def of(self, role: str) -> list[str]:
        """Each row's mark."""
        first, *others = self.roles[role]
        ids = self._cells(first, fold_case=role not in ("run", "tag"))
        if role == "phase":
            phases = {mark: _phase(first, mark) for mark in set(ids)}
            return [phases[mark] for mark in ids]
        # A second column of agents, such as the model beside the algorithm, may tell more apart.
        for name in others if role == "label" else ():
            pairs = list(zip(ids, self._cells(name), strict=True))
            if len(set(pairs)) > len(set(ids)):
                ids = [" ".join(pair).strip() for pair in pairs]
        return ids

    def _cells(self, name: str, *, fold_case: bool = True) -> list[str]:
        return self._sheet.names(self._places[name], fold_case=fold_case)

    def _holds_phases(self, name: str) -> bool:
        """Whatever its name, its cells are words such as train and eval, or answer is_eval."""
        sample = self._sheet.columns[self._places[name]][:SAMPLE_ROWS]
        cells = {cell.strip() for cell in sample}
        spelt = (_phase(name, cell) for cell in cells if cell)
        return any(cells) and all(word.isalpha() and columns.phase_of(word) for word in spelt)


def _phase(column: str, cell: str) -> str:
    """The cell, in a spelling that `columns.phase_of` knows if it names a phase."""
    asked = [word for word in columns.words(column) if word != "is"]
    if len(asked) == 1 and (phase := columns.phase_of(asked[0])) and cell.lower() in _TRUTHS:
        return "eval" if _TRUTHS[cell.lower()] == (phase == "eval") else "train"
    return "validation" if cell.lower() == "val" else cell
