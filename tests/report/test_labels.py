import pandas as pd
import pyreadstat

from sparseadd.report import analysis, options
from sparseadd.report.labels import Labels


def test_labels_and_units_come_from_a_stata_file(cohort, tmp_path):
    labels = {"memory": "Memory (first test)", "pcb1": "PCB 1 (ng/g)", "pcb2": "PCB 2 (ng/g)"}
    pyreadstat.write_dta(cohort[list(labels)], tmp_path / "a.dta", column_labels=labels)
    given = {"data": tmp_path / "a.dta", "outcome": "MEMORY", "exposures": "pcb*"}
    label = analysis.prepare(options.checked(given | {"labels": "pcb2=Mine"})).label
    assert (label("MEMORY"), label.unit("MEMORY")) == ("Memory (first test)", "")
    assert (label("pcb1"), label.amount("pcb1", 1.5)) == ("PCB 1", "1.5 ng/g")
    assert label.with_unit("pcb2") == "Mine (ng/g)"
    assert label("pcb1:pcb2") == "PCB 1 × Mine"


def test_two_columns_never_share_a_files_label():
    table = pd.DataFrame(columns=["a", "b"])
    table.attrs["labels"] = {"a": "Lead (ug/L)", "b": "Lead (ug/dL)"}
    label = Labels.learn(table, {}, {}, {})
    assert label("a") != label("b")
