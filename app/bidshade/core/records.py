"""The packed records that tickets and the store's logs are made of."""

import secrets
import struct
from hashlib import blake2b

import numpy as np

TICKET_FORMAT = 1  # the top four bits of the serial
FORMAT_SHIFT = 60

# Each struct and the dtype after it are one layout: the first writes, the second reads in bulk.
TICKET_STRUCT = struct.Struct("<QQIIff")
TICKET = np.dtype(
    [
        ("serial", "<u8"),  # counts up from a random start for each issuer, exchange and shard
        ("subject", "<u8"),  # placement id << 8 | cell
        ("exchange", "<u4"),
        ("time", "<u4"),
        ("bid", "<f4"),
        ("value", "<f4"),
    ]
)
BID_STRUCT = struct.Struct(TICKET_STRUCT.format + "fff")
BID = np.dtype([("ticket", TICKET), ("floor", "<f4"), ("win_rate", "<f4"), ("advised", "<f4")])
NOTICE_STRUCT = struct.Struct("<32sBIfd")
NOTICE = np.dtype(
    [
        ("ticket", TICKET),
        ("says", "u1"),
        ("received", "<u4"),
        ("sent_bid", "<f4"),  # 0 unless the bidder changed the bid
        ("price", "<f8"),  # infinite if unknown
    ]
)
ACTION_STRUCT = struct.Struct("<32s8sd")
ACTION = np.dtype([("ticket", TICKET), ("action", "V8"), ("revenue", "<f8")])

# What a notice says. UNSENT comes with VOID, and tells that the bidder spoke, not the exchange.
WON, VOID, LOST, UNSENT = 1, 2, 4, 8

# A cell is group * BUCKETS + bucket. Buckets are the independent replicates of an A/B group.
BUCKETS = 32
GROUPS = 8
CELLS = GROUPS * BUCKETS
OUTSIDE_GROUP, SHADOW_GROUP = 0, GROUPS - 1

ACTION_HORIZON = 30 * 86_400


def exchange_id(exchange: str) -> int:
    return int.from_bytes(blake2b(exchange.encode(), digest_size=4).digest())


def placement_id(exchange: int, placement: str) -> int:
    return int.from_bytes(
        blake2b(exchange.to_bytes(4) + placement.encode(), digest_size=7).digest()
    )


def placement_key(placement: int) -> bytes:
    return placement.to_bytes(8, "little")


def first_serial() -> int:
    """Issuers never coordinate: runs that start at random in 2^59 are all but sure not to meet."""
    return TICKET_FORMAT << FORMAT_SHIFT | secrets.randbits(FORMAT_SHIFT - 9) << 8
