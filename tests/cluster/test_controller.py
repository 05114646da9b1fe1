"""Brokers that do not forward to the controller, as Redpanda's followers do not."""

import pytest

from elman.cluster.codes import ErrorCode
from elman.cluster.connection.broker_connection import BrokerConnection
from elman.cluster.model import NewPartitions, NewTopic
from elman.cluster.protocol import wire


@pytest.mark.parametrize("controller", [1, 2, 3])
async def test_after_not_controller_another_broker_is_asked(connect, kafka3, tenant, monkeypatch, controller):
    admin, send, refusals = connect(kafka3.bootstrap), BrokerConnection.send, []

    async def send_or_refuse(connection, api, body, timeout=None):
        is_follower = str(connection.address) != kafka3.address(controller)
        if is_follower and api in (wire.CREATE_TOPICS, wire.CREATE_PARTITIONS):
            refusals.append((api.name, connection.address))
            refusal = wire.string(tenant) + wire.pack("h", ErrorCode.NOT_CONTROLLER) + wire.string(None)
            return wire.Reply(api, api.versions[-1], bytes(4) + wire.array([refusal]))
        return await send(connection, api, body, timeout)

    monkeypatch.setattr(BrokerConnection, "send", send_or_refuse)
    assert await admin.create_topics([NewTopic(tenant, 1, 1)]) == {tenant: None}
    assert await admin.create_partitions({tenant: NewPartitions(3)}) == {tenant: None}
    kafka3.witness.catch_up(kafka3.ids)
    assert len(kafka3.witness.layout(tenant)) == 3
    assert len(refusals) == len(set(refusals))
