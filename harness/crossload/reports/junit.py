"""The report as JUnit XML, which any CI can show."""

from xml.etree import ElementTree

from crossload.errors import ExitStatus
from crossload.reports import summary
from crossload.reports.summary import as_text
from crossload.results import ACCEPTABLE, CellResult, Results


def render(results: Results) -> str:
    suite = ElementTree.Element("testsuite", name="crossload", time=str(results.seconds))
    for cell in results.cells:
        test = _test(suite, cell.case, cell.id, cell.seconds)
        if outcome := _outcome(cell):
            _mark(
                test,
                *outcome,
                "\n".join([cell.next_step, cell.trace, *(e.traceback for e in cell.exceptions)]),
            )
    # A run can fail with no cell at fault, and a reader of this file must see that too.
    if results.exit_status() != ExitStatus.OK:
        test = _test(suite, "crossload", "the whole run", 0)
        _mark(test, "failure", summary.conclusion(results), "\n".join(results.findings))
    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"


def _outcome(cell: CellResult) -> tuple[str, str] | None:
    if cell.verdict == "error" or (cell.verdict == "skipped" and not cell.finding):
        return cell.verdict, cell.summary
    if cell.finding:
        return "failure", f"{cell.verdict}, {cell.finding}: {cell.summary}"
    if cell.is_fallback and cell.verdict not in ACCEPTABLE:
        return "skipped", f"{cell.verdict}, as a fallback: {cell.summary}"
    if cell.known and cell.verdict != "exact":
        return "skipped", f"{cell.verdict}, as known: {cell.known}"
    return None


def _test(suite: ElementTree.Element, group: str, name: str, seconds: float) -> ElementTree.Element:
    attributes = {"classname": as_text(group), "name": as_text(name), "time": str(seconds)}
    return ElementTree.SubElement(suite, "testcase", attributes)


def _mark(test: ElementTree.Element, tag: str, message: str, details: str) -> None:
    ElementTree.SubElement(test, tag, message=as_text(message)).text = as_text(details.strip())
