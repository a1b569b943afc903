"""One call to the store for many requests."""

import asyncio
from itertools import count, pairwise

from bidshade.serving import intake
from bidshade.serving.intake import GroupCall


def test_a_crowd_shares_one_call_and_goes_on_a_few_at_a_time_so_bids_get_between():
    calls, woken, seen = [], [], [0]

    async def run():
        group = GroupCall(calls.append)

        async def join(number):
            await group.join([number])
            woken.append(number)

        crowd = asyncio.gather(*map(join, range(500)))
        while not crowd.done():
            await asyncio.sleep(0)
            seen.append(len(woken))

    asyncio.run(asyncio.wait_for(run(), 30))
    assert calls == [woken] == [list(range(500))]
    assert max(after - before for before, after in pairwise(seen)) <= 20


def test_calls_are_spaced_only_while_bids_are_being_made(monkeypatch):
    monkeypatch.setattr(intake, "REST_SECONDS", 3600)

    async def second_call_waits(count_bids):
        group = GroupCall(len, count_bids)
        await group.join([1])
        second = asyncio.ensure_future(group.join([2]))
        await asyncio.wait([second], timeout=30 if count_bids is int else 0.05)
        return not second.done()

    assert asyncio.run(second_call_waits(count(step=100).__next__))
    assert not asyncio.run(second_call_waits(int))
