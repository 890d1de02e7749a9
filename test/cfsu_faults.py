"""A real CFSU, killed again and again in the middle of its writes."""

import random
import time

import numpy as np
from stored_results import FRONT, result

from calib_msgs.srv import StoreResults
from multi_sensor_calib.nodes import names
from multi_sensor_calib.nodes.convert import result_msg
from multi_sensor_calib.store.store import Store

BURST = 10  # requests sent at once, so that the node is writing for all of the time in which it may be killed


def kill_during_writes(ros, folder, kills):
    """Check the store after each kill. Return how many writes were acknowledged, and how many kills cut one short."""
    rng = random.Random(8)
    acknowledged = {}
    cut_short = 0
    for round_number in range(kills):
        namespace = f"round{round_number}"  # the last round's service lingers in the graph
        node = ros.start("cfsu", namespace, store=folder)
        sent = {}
        client = ros.node.create_client(StoreResults, f"{namespace}/{names.STORE_RESULTS}")
        _wait_for_a_reply(ros, client)
        for _ in range(BURST):
            written = result(rng.uniform(-5, 5))
            sent[client.call_async(StoreResults.Request(results=[result_msg(written)] * 2, apply=True))] = written
        ros.outcome(next(iter(sent)))
        time.sleep(rng.uniform(0, 0.03))
        ros.kill(node)
        time.sleep(0.05)  # for replies that are on their way
        for future, written in sent.items():
            if not future.done():
                continue
            for receipt in future.result().receipts:
                assert receipt.applied and receipt.result_id not in acknowledged
                acknowledged[receipt.result_id] = written
        if not all(future.done() for future in sent):
            cut_short += 1
        ros.node.destroy_client(client)
        store = Store(folder)
        assert not store.problems()
        assert store.result_in_force(FRONT).result_id >= max(acknowledged)
    kept = {record.result_id: record.result for record in Store(folder).history()}
    assert all(np.array_equal(kept[number].extrinsic, written.extrinsic) for number, written in acknowledged.items())
    assert not Store(folder).problems(whole_history=True)
    return len(acknowledged), cut_short


def _wait_for_a_reply(ros, client):
    """Ask until a reply comes, since Fast DDS drops one to a client that the server has not yet discovered."""
    asked = []

    def answered():
        asked.append(client.call_async(StoreResults.Request()))
        time.sleep(0.1)
        return any(future.done() for future in asked)

    ros.until(client.service_is_ready)
    ros.until(answered)
