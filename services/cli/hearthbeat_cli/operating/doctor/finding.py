"""The result of one check."""

from hearthbeat_model.document import Document, Word


class Verdict(Word):
    OK = "ok"
    WARNING = "warning"
    FAULT = "fault"
    UNKNOWN = "unknown"


class Finding(Document):
    check: str
    verdict: Verdict
    found: str
    advice: str = ""


def ok(check: str, found: str) -> Finding:
    return Finding(check=check, verdict=Verdict.OK, found=found)


def warning(check: str, found: str, advice: str) -> Finding:
    return Finding(check=check, verdict=Verdict.WARNING, found=found, advice=advice)


def fault(check: str, found: str, advice: str) -> Finding:
    return Finding(check=check, verdict=Verdict.FAULT, found=found, advice=advice)


def unknown(check: str, found: str, advice: str) -> Finding:
    return Finding(check=check, verdict=Verdict.UNKNOWN, found=found, advice=advice)
