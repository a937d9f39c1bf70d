"""The prices at which a run's models are asked today."""

from koeval.config.prices import Price
from koeval.config.settings import Settings
from koeval.errors import SettingsError
from koeval.models.endpoints import Endpoint, resolve
from koeval.phrases import say
from koeval.replies import Role
from koeval.runs.applications import is_application
from koeval.storage.records import Run


def prices_for(run: Run, settings: Settings) -> dict[Role, Price]:
    """Today's, for each role that it asks. Where none is set, the run's latest stays."""
    prices = run.prices | run.new_prices
    for role, name in run.asked_models.items():
        needed = run.limits.max_cost is not None and role not in prices
        if not (price := price_of(resolve(name, settings), settings, needed)):
            continue
        if role in prices and price.currency != run.currency:
            cause = say(
                "run.other_currency",
                "The run {run!r} counts its cost in {old}, and {model} is now priced in {new}.",
                run=run.run_id,
                old=run.currency,
                model=name,
                new=price.currency,
            )
            remedy = say(
                "run.give_old_currency",
                "Give the price in {old} in KOEVAL_PRICES, or delete the run and start again.",
                old=run.currency,
            )
            raise SettingsError(cause, remedy)
        prices[role] = price.for_batch() if run.batch else price
    if len({price.currency for price in prices.values()}) > 1:
        own, judges = prices["model"].currency, prices["judge"].currency
        cause = say(
            "run.priced_judge",
            "{model} is priced in {own}, and its judge in {judges}.",
            model=run.model,
            own=own,
            judges=judges,
        )
        raise SettingsError(
            cause, say("run.give_both_currency", "Give both in one currency in KOEVAL_PRICES.")
        )
    return prices


def price_of(endpoint: Endpoint, settings: Settings, needed: bool) -> Price | None:
    # The tokens that go in and come out say nothing of those that it uses inside.
    if is_application(endpoint):
        return None
    price = settings.prices.get(endpoint.label) or settings.prices.get(endpoint.model)
    if needed and price is None and endpoint.provider != "baseline":
        raise SettingsError(
            say(
                "run.cost_limit_needs",
                "A cost limit needs a price, and {label} has none.",
                label=endpoint.label,
            ),
            say(
                "run.set_koeval_prices",
                'Set KOEVAL_PRICES to {{"{label}": {{"input": ..., "output": ...}}}}, per million '
                "tokens.",
                label=endpoint.label,
            ),
        )
    return price
