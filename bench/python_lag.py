"""elman's contender in the race for lag. Each line on stdin asks for one call of `elman.lag`.

python -m bench.python_lag CONFIG
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import elman
from elman.config.load import load_config


async def _take_turns(config: Path) -> None:
    async with elman.KafkaAdmin(load_config([config], environ={}).connection) as admin:
        while await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await _turn(admin, config)), flush=True)


async def _turn(admin: elman.KafkaAdmin, config: Path) -> dict:
    started, cpu = time.perf_counter(), time.process_time()
    report = await elman.lag(admin, config=config)
    lags = {f"{item.group} {item.topic}": item.unread for item in report.items}
    return {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu, "lags": lags}


if __name__ == "__main__":
    asyncio.run(_take_turns(Path(sys.argv[1])))
