"""The colours of the light and dark themes, shared by the canvas and the window's style sheet."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..engine.layer import Family
from ..engine.problems import Severity
from .highlight import Tone

FAMILY_ICONS: Mapping[Family | None, str] = {  # names of icons; None is a type that we do not know
    Family.DATA: "mdi6.database",
    Family.VISION: "mdi6.grid",
    Family.LEARNED: "mdi6.graph",
    Family.RECURRENT: "mdi6.autorenew",
    Family.ACTIVATION: "mdi6.chart-bell-curve-cumulative",
    Family.NORMALIZATION: "mdi6.scale-balance",
    Family.STRUCTURE: "mdi6.call-merge",
    Family.LOSS: "mdi6.target",
    Family.CUSTOM: "mdi6.code-braces",
    None: "mdi6.puzzle",
}
_FAMILY_COLORS: Mapping[Family | None, tuple[str, str]] = {  # light, dark
    Family.DATA: ("#12966f", "#2fbf91"),
    Family.VISION: ("#2f6fe0", "#5b96f7"),
    Family.LEARNED: ("#7c52d9", "#a585f2"),
    Family.RECURRENT: ("#b845b0", "#d97ad2"),
    Family.ACTIVATION: ("#d9771a", "#f0a04b"),
    Family.NORMALIZATION: ("#0e8fa8", "#3cbdd6"),
    Family.STRUCTURE: ("#66758c", "#93a1b8"),
    Family.LOSS: ("#d6456f", "#f07598"),
    Family.CUSTOM: ("#8a7d14", "#c4b545"),
    None: ("#85827c", "#9c9993"),
}


@dataclass(frozen=True)
class Theme:
    """Every colour is a "#rrggbb" string."""

    name: str
    is_dark: bool
    window: str  # behind panels and bars
    panel: str
    field: str  # inputs, lists and text panes
    hover: str
    border: str
    text: str
    muted: str
    accent: str
    on_accent: str
    selection: str  # behind selected rows and text
    error: str
    warning: str
    success: str
    train: str
    test: str
    canvas: str
    grid: str
    node: str
    node_border: str
    wire: str

    def family(self, family: Family | None) -> str:
        return _FAMILY_COLORS[family][self.is_dark]

    def tone(self, tone: Tone) -> str:
        return self.muted if tone == "neutral" else getattr(self, tone)

    def severity(self, severity: Severity) -> str:
        return {Severity.ERROR: self.error, Severity.WARNING: self.warning}.get(severity, self.accent)


LIGHT = Theme(
    name="light",
    is_dark=False,
    window="#eceef2",
    panel="#f8f9fb",
    field="#ffffff",
    hover="#e3e7ee",
    border="#d3d8e0",
    text="#1c2330",
    muted="#5d6879",
    accent="#2563eb",
    on_accent="#ffffff",
    selection="#d5e2fc",
    error="#d92d20",
    warning="#b76e00",
    success="#12805c",
    train="#2563eb",
    test="#c2590a",
    canvas="#f4f5f8",
    grid="#d5d9e1",
    node="#ffffff",
    node_border="#c3cad6",
    wire="#8490a3",
)
DARK = Theme(
    name="dark",
    is_dark=True,
    window="#1b1e24",
    panel="#22262e",
    field="#181b20",
    hover="#2f3540",
    border="#363c48",
    text="#e4e8ef",
    muted="#9aa4b5",
    accent="#5b96f7",
    on_accent="#0e1420",
    selection="#28426e",
    error="#f9706a",
    warning="#f2b544",
    success="#3ecf9b",
    train="#6aa3ff",
    test="#f5a04f",
    canvas="#15171c",
    grid="#2a2e37",
    node="#272c35",
    node_border="#414957",
    wire="#717d91",
)
PAPER = replace(LIGHT, name="paper", canvas="#ffffff")  # for exported diagrams
