# yaml-language-server: $schema=../request.schema.json
# A domain in front of two workloads. The target needs a cpln block; give your own name with --var domain=…
stack: storefront
variables:
  domain: shop.example.com
resources:
  site:
    type: cpln:Domain
    properties:
      name: ${domain}
      tags: { team: shop }
      spec:
        ports:
          - number: 443
            tls: { minProtocolVersion: TLSV1_3 }
            cors:
              allowOrigins: [{ exact: "https://${domain}" }]
              allowMethods: [GET, POST]
            routes:
              - { prefix: /, workloadLink: //gvc/shop/workload/web }
              - { prefix: /api/, replacePrefix: /, workloadLink: //gvc/shop/workload/api }
outputs:
  dnsRecords: ${site.statuses[0].dnsConfigs}
