# Notify routes for four services. Copy those that you need, each with its entry under callbacks.allow.
# To see what they send: stackhand hooks test notify examples/messages/stack.drifted.json --config examples/messages/stackhand.yaml
publicUrl: https://stackhand.example.com

targets:
  prod:
    consul: { address: "https://consul.example.com:8501", token: { env: CONSUL_HTTP_TOKEN } }

callbacks:
  # Any request may name a callback under these, so make each as narrow as you can without writing a secret here.
  allow:
    - https://example.environment.api.powerplatform.com/powerautomate/automations/direct/workflows/0123abcd/
    - https://discord.com/api/webhooks/123456789012345678/
    - https://mattermost.example.com/hooks/
    - https://events.pagerduty.com/v2/enqueue

notify:
  # Microsoft Teams: the URL of a workflow with the trigger "When a Teams webhook request is received".
  # A TextRun, unlike a TextBlock, does not read its text as Markdown.
  - events: ["stack.*", request.awaiting_approval, request.failed]
    url: { env: TEAMS_WEBHOOK_URL }
    body: |
      {
        "type": "message",
        "attachments": [{
          "contentType": "application/vnd.microsoft.card.adaptive",
          "contentUrl": null,
          "content": {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": [
              { "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": title, "weight": "bolder" }] },
              { "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": shorten(details, 4000), "fontType": "monospace" }] }
            ],
            "actions": link == "" ? [] : [{ "type": "Action.OpenUrl", "title": "Open", "url": link }]
          }
        }]
      }

  # Discord: a channel's webhook URL, with ?wait=true so that a message which is not saved counts as a failure.
  # The content may have 2,000 characters.
  - events: ["stack.*", request.awaiting_approval, request.failed]
    url: { env: DISCORD_WEBHOOK_URL }
    body: |
      {
        "content": codeBlock(shorten(title + "\n" + details, 1700)) + "\n" + link,
        "allowed_mentions": { "parse": [] }
      }

  # Mattermost: an incoming webhook's URL.
  - events: ["stack.*", request.awaiting_approval, request.failed]
    url: { env: MATTERMOST_WEBHOOK_URL }
    body: '{ "text": codeBlock(shorten(title + "\n" + details, 3500)) + "\n" + link }'

  # PagerDuty, Events API v2: drift opens one alert for the stack, and its end or the stack's destroy resolves it.
  - events: [stack.drifted, stack.in_sync, request.succeeded]
    actions: [destroy]
    url: https://events.pagerduty.com/v2/enqueue
    secrets: { routingKey: { env: PAGERDUTY_ROUTING_KEY } }
    body: |
      {
        "routing_key": secrets.routingKey,
        "event_action": type == "stack.drifted" ? "trigger" : "resolve",
        "dedup_key": "stackhand/" + data.stack,
        "payload": {
          "summary": title,
          "source": data.target,
          "severity": "warning",
          "component": data.stack,
          "custom_details": { "details": shorten(details, 10000) }
        },
        "links": link == "" ? [] : [{ "href": link, "text": "Open in stackhand" }]
      }
