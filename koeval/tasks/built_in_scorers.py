"""koeval's own further scorers. `--scorer` takes them as it takes a plugin's."""

from koeval.scores import Metric
from koeval.tasks import korean
from koeval.tasks.faithfulness import FAITHFUL
from koeval.tasks.further import TIMEOUT_SECONDS, Function, FurtherScorer
from koeval.tasks.personal_data import no_personal_data
from koeval.tasks.retrieval import retrieved

# Each is named for its function, which gives what a plugin's scorer does. Raise its version when
# the same reply would get another score.
_VERSIONS: dict[Function, int] = {
    korean.in_korean: 1,
    korean.clean_script: 1,
    korean.no_repetition: 1,
    korean.polite: 1,
    retrieved: 1,
    no_personal_data: 1,
}

BUILT_IN_SCORERS = {
    each.__name__: FurtherScorer(each.__name__, each, Metric(version=str(version)), TIMEOUT_SECONDS)
    for each, version in _VERSIONS.items()
} | {FAITHFUL.name: FAITHFUL}
