"""What the daemon is doing, as the operator sees it."""

import enum


class Phase(enum.StrEnum):
    WAIT = "wait"
    ARM = "arm"
    TAKEOFF = "takeoff"
    HOVER = "hover"  # the hover-only mission
    RESPONSE = "response"  # the step tests of `tiercel calibrate response`
    SEARCH = "search"
    FOLLOW = "follow"
    REACQUIRE = "reacquire"
    HOLD = "hold"
    RETURN = "return"
    LAND = "land"
    RECORD = "record"  # the record-only mission, between `start` and `land`
    LET_GO = "let-go"  # armed, but the pilot or the firmware is flying
