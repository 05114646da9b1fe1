import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** A broker's policy that refuses segment.ms in a new topic, as some hosted services do. */
public class NoSegmentMs implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata request) {
        if (request.configs().containsKey("segment.ms")) {
            throw new PolicyViolationException("segment.ms is not editable");
        }
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
}
