# Paste this into "Create New App", "From a manifest", with your own host in both URLs.
display_information:
  name: stackhand
  description: Plan, approve and make infrastructure changes
features:
  bot_user:
    display_name: stackhand
  app_home:
    # Where a request is reported when the app is not in the channel.
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
  slash_commands:
    - command: /stackhand
      url: https://stackhand.example.com/hooks/slack
      description: Make, change and check stacks
      usage_hint: help | new TEMPLATE | set STACK key=value | status | check STACK
      should_escape: false
oauth_config:
  scopes:
    bot: [commands, "chat:write"]
settings:
  interactivity:
    is_enabled: true
    request_url: https://stackhand.example.com/hooks/slack
