import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/**
 * Lets a broker judge OAUTHBEARER logins as managed services do. It demands two extensions, and takes
 * opaque tokens: a secret, the user and the expiry in seconds, with underscores between.
 */
public class ManagedService implements AuthenticateCallbackHandler {
    private static final Map<String, String> DEMANDED = Map.of("logicalCluster", "lkc-1", "identityPoolId", "pool=1 a");

    public void handle(Callback[] callbacks) {
        for (Callback callback : callbacks) {
            if (callback instanceof OAuthBearerValidatorCallback login) {
                checkToken(login);
            } else if (callback instanceof OAuthBearerExtensionsValidatorCallback extensions) {
                DEMANDED.forEach((name, value) -> {
                    if (value.equals(extensions.inputExtensions().map().get(name))) {
                        extensions.valid(name);
                    } else {
                        extensions.error(name, "wrong or missing");
                    }
                });
            }
        }
    }

    private static void checkToken(OAuthBearerValidatorCallback login) {
        String[] parts = login.tokenValue().split("_");
        long expiry = parts.length == 3 ? Long.parseLong(parts[2]) * 1000 : 0;
        if (expiry > System.currentTimeMillis()) {
            login.token(new Token(login.tokenValue(), parts[1], expiry, null, Set.of()));
        } else {
            login.error("invalid_token", null, null);
        }
    }

    private record Token(String value, String principalName, long lifetimeMs, Long startTimeMs, Set<String> scope)
        implements OAuthBearerToken {}

    public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {}

    public void close() {}
}
