import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.common.security.JaasContext;

/** Reads one hex-encoded JAAS line from each line of a file, and prints what Kafka makes of it, in hex too. */
public class Jaas {
    public static void main(String[] arguments) throws Exception {
        for (String line : Files.readAllLines(Path.of(arguments[0]))) {
            String text = new String(HexFormat.of().parseHex(line), StandardCharsets.UTF_8);
            try {
                AppConfigurationEntry entry =
                    JaasContext.loadClientContext(Map.of("sasl.jaas.config", new Password(text)))
                        .configurationEntries().get(0);
                List<String> parts = new ArrayList<>(List.of(hex(entry.getLoginModuleName())));
                entry.getOptions().forEach((name, value) -> parts.add(hex(name) + "=" + hex((String) value)));
                System.out.println(String.join(" ", parts));
            } catch (RuntimeException refusal) {
                System.out.println("refused");
            }
        }
    }

    static String hex(String text) {
        return HexFormat.of().formatHex(text.getBytes(StandardCharsets.UTF_8));
    }
}
