"""Which predictions a dataset from a log holds, by 64-bit hashes of their ids."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, insert, select

from service.datasets.tables import dataset_ids

Digests = NDArray[np.uint64]

_STORED = np.dtype(">u8")
_IDS_PER_PART = 10_000


def remember_ids(connection: Connection, model_id: int, dataset_id: str, digests: Digests) -> None:
    addition = insert(dataset_ids).values(model_id=model_id, dataset_id=dataset_id)
    for part, start in enumerate(range(0, len(digests), _IDS_PER_PART)):
        some = digests[start : start + _IDS_PER_PART].astype(_STORED).tobytes()
        connection.execute(addition, {"part": part, "digests": some})


def datasets_holding(connection: Connection, model_id: int, digests: Digests) -> list[str]:
    """Those that hold any of these predictions, even one that the log no longer has."""
    query = select(dataset_ids.c.dataset_id, dataset_ids.c.digests).filter_by(model_id=model_id)
    parts = connection.execute(query.execution_options(yield_per=100))
    return sorted(
        {of for of, held in parts if np.isin(digests, np.frombuffer(held, _STORED)).any()}
    )
