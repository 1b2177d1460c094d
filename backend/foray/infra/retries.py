"""Trying again after a failure that may pass."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import tenacity

T = TypeVar("T")


def retry(
    call: Callable[[], T],
    *,
    when: Callable[[BaseException], bool],
    pauses: Sequence[float],
    forever: bool = False,
    before_pause: Callable[[BaseException, int], None] = lambda error, failures: None,
) -> T:
    """Call again after each of `pauses`, in seconds, while `when` holds of the error.

    With `forever`, the last pause is repeated. `before_pause` gets the error and the number of
    failures so far.
    """

    def report(state: tenacity.RetryCallState) -> None:
        if state.outcome and (error := state.outcome.exception()):
            before_pause(error, state.attempt_number)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(when),
        stop=tenacity.stop_never if forever else tenacity.stop_after_attempt(len(pauses) + 1),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, pauses or [0])),
        before_sleep=report,
        reraise=True,
    )(call)
