// One of Kafka's own Java clients. Once compiled, it is run as: java Consumers KIND TOPICS KEY=VALUE...
// It prints "ready" once it is in the state that its kind describes, and stays there until it is killed.

import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.Stores;

public class Consumers {
    static final Duration POLL = Duration.ofMillis(100);

    public static void main(String[] arguments) throws Exception {
        List<String> topics = List.of(arguments[1].split(","));
        Properties settings = new Properties();
        for (String pair : List.of(arguments).subList(2, arguments.length)) {
            settings.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
        }
        switch (arguments[0]) {
            case "blocked" -> blocked(topics, settings);
            case "share-blocked" -> share(topics, settings, false);
            case "share-done" -> share(topics, settings, true);
            case "streams", "streams-counting" -> streams(topics, settings, arguments[0].endsWith("counting"));
            default -> throw new IllegalArgumentException(arguments[0]);
        }
        System.out.println("ready");
        hang();
    }

    static void hang() {
        while (true) LockSupport.park();
    }

    /** Joins, and then neither polls again nor commits. */
    static void blocked(List<String> topics, Properties settings) {
        settings.put("enable.auto.commit", "false");
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(topics);
        while (consumer.assignment().isEmpty()) consumer.poll(POLL);
    }

    /** Takes the first records that it is given, and acknowledges them only if it is to be done. */
    static void share(List<String> topics, Properties settings, boolean done) {
        var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(topics);
        while (consumer.poll(POLL).isEmpty()) continue;
        if (done) {
            while (!consumer.poll(POLL.multipliedBy(10)).isEmpty()) continue;
            consumer.commitSync();
        }
    }

    /** Hangs in its first record, so that it commits nothing. Counting gives it a changelog topic. */
    static void streams(List<String> topics, Properties settings, boolean counting) throws Exception {
        settings.put("application.id", settings.remove("group.id"));
        settings.put("group.protocol", "streams");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        var stuck = new CountDownLatch(1);
        var builder = new StreamsBuilder();
        var records = builder.stream(topics).peek((key, value) -> {
            stuck.countDown();
            hang();
        });
        if (counting) records.groupByKey().count(Materialized.as(Stores.inMemoryKeyValueStore("counts")));
        new KafkaStreams(builder.build(), settings).start();
        stuck.await();
    }
}
