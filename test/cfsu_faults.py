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
    """Checks the store after each kill. Returns how many writes were acknowledged, and how many kills cut one short."""
    chance, acknowledged, cut_short = random.Random(8), {}, 0
    for round_number in range(kills):
        namespace = f"round{round_number}"  # the last round's service lingers in the graph
        node, sent = ros.start("cfsu", namespace, store=folder), {}
        client = ros.node.create_client(StoreResults, f"{namespace}/{names.STORE_RESULTS}")
        _wait_for_a_reply(ros, client)
        for _ in range(BURST):
            one = result(chance.uniform(-5, 5))
            sent[client.call_async(StoreResults.Request(results=[result_msg(one)] * 2, apply=True))] = one
        ros.outcome(next(iter(sent)))
        time.sleep(chance.uniform(0, 0.03))
        ros.kill(node)
        time.sleep(0.05)  # for replies that are on their way
        for future, one in sent.items():
            for receipt in future.result().receipts if future.done() else ():
                assert receipt.applied and receipt.result_id not in acknowledged
                acknowledged[receipt.result_id] = one
        cut_short += not all(future.done() for future in sent)
        ros.node.destroy_client(client)
        store = Store(folder)
        assert not store.problems()
        assert store.result_in_force(FRONT).result_id >= max(acknowledged)
    kept = {record.result_id: record.result for record in Store(folder).history()}
    assert all(np.array_equal(kept[number].extrinsic, one.extrinsic) for number, one in acknowledged.items())
    assert not Store(folder).problems(whole_history=True)
    return len(acknowledged), cut_short


def _wait_for_a_reply(ros, client):
    """Fast DDS drops a reply to a client that the server has not yet discovered, so ask until one comes."""
    asked = []

    def answered():
        asked.append(client.call_async(StoreResults.Request()))
        time.sleep(0.1)
        return any(future.done() for future in asked)

    ros.until(client.service_is_ready)
    ros.until(answered)
