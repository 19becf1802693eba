/** Turns off the update checks, telemetry and cloud probes of every program that stackhand starts. */
export const OFFLINE_ENV = {
  CHECKPOINT_DISABLE: '1',
  PULUMI_SKIP_UPDATE_CHECK: 'true',
  PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: 'true',
  WRANGLER_SEND_METRICS: 'false',
  WRANGLER_HIDE_BANNER: 'true',
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
  AWS_EC2_METADATA_DISABLED: 'true',
}
