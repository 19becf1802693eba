/** The lengths of time that a snooze and an extension offer, each in hours. */
export const SPANS: [duration: string, title: string][] = [
  ['1h', 'An hour'],
  ['8h', '8 hours'],
  ['24h', 'A day'],
  ['72h', '3 days'],
  ['168h', 'A week'],
  ['720h', '30 days'],
]
