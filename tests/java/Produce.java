import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends "java" under N numbered Cyrillic keys. Arguments: brokers, topic, N. */
public class Produce {
    public static void main(String[] args) {
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0]);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            for (int n = 1; n <= Integer.parseInt(args[2]); n++) {
                producer.send(new ProducerRecord<>(args[1], "\u043a\u043b\u044e\u0447 " + n, "java"));
            }
        }
    }
}
