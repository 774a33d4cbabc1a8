"""Awaiting the updates of a subscription."""

import asyncio
import os

from ._errors import Closed
from ._native import Subscription, Update


async def next_update(subscription: Subscription) -> Update:
    """The next update. Nothing is awaited once it is taken, so cancelling loses none."""
    # A busy table always has an update ready, and must not starve the other tasks.
    await asyncio.sleep(0)
    try:
        while (update := subscription.poll(0)) is None:
            await _readable(subscription._doorbell())
    except Closed:
        raise StopAsyncIteration from None
    return update


async def _readable(descriptor: int) -> None:
    """Wait until the descriptor is readable, and close it."""
    try:
        loop = asyncio.get_running_loop()
        ready = loop.create_future()
        loop.add_reader(descriptor, lambda: None if ready.done() else ready.set_result(None))
        try:
            await ready
        finally:
            loop.remove_reader(descriptor)
    finally:
        os.close(descriptor)
