'use strict'

// Receivers on free loopback ports, and OTLP decoded by OpenTelemetry's own generated code.

const crypto = require('node:crypto')
const dgram = require('node:dgram')
const { once } = require('node:events')
const http = require('node:http')
const https = require('node:https')
const { buffer } = require('node:stream/consumers')
const { gunzipSync } = require('node:zlib')
const { collector } = require('@opentelemetry/otlp-proto-exporter-base/build/src/generated/root.js')
  .opentelemetry.proto

// Whoever runs the tests may have a collector or a proxy of their own. Children inherit this too.
for (const name of Object.keys(process.env)) {
  if (/^(OTEL_.*|TRACEPARENT|.*_PROXY)$/i.test(name)) delete process.env[name]
}

const ONLY_TRACES = { OTEL_METRICS_EXPORTER: 'none' }

/**
 * An HTTP server that is closed when the test `t` ends. `answer(request, response)` may reply itself and return true;
 * otherwise the request is accepted. `requests` has all that came, and the functions decode those that were accepted.
 */
async function receiver(t, answer = () => false, tls = undefined) {
  const requests = []
  const accepted = []
  const handle = async (incoming, response) => {
    const body = await buffer(incoming).catch(() => undefined)
    if (!body) return
    const request = { path: incoming.url, headers: incoming.headers, body }
    requests.push(request)
    if (await answer(request, response)) return
    accepted.push(request)
    response.end()
  }
  const server = (tls ? https.createServer(tls, handle) : http.createServer(handle)).listen(0, '127.0.0.1')
  await once(server, 'listening')
  t.after(() => server.close().closeAllConnections())
  const bodies = (suffix) =>
    accepted
      .filter(({ path }) => path.split('?')[0].endsWith(suffix))
      .map(({ headers, body }) => (headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body))
  const points = () => bodies('/v1/metrics').flatMap(decodePoints)
  return {
    server,
    url: `http${tls ? 's' : ''}://127.0.0.1:${server.address().port}`,
    requests,
    spans: () => bodies('/v1/traces').flatMap(decodeSpans),
    points,
    costs: () => points().filter(({ name }) => name === 'squad.cost.usd'),
    items: () => bodies('/hook').flatMap((body) => JSON.parse(body).items),
  }
}

/** An answer for `receiver` that never replies. */
const hang = () => true

function decode(type, body) {
  return type.toObject(type.decode(body), { longs: String, arrays: true })
}

function attributesOf({ attributes }) {
  return Object.fromEntries(
    attributes.map(({ key, value }) => [
      key,
      'intValue' in value ? Number(value.intValue) : Object.values(value)[0],
    ]),
  )
}

const ms = (nanos) => Number(BigInt(nanos) / 1_000_000n)

function decodeSpans(body) {
  return decode(collector.trace.v1.ExportTraceServiceRequest, body).resourceSpans.flatMap(
    ({ resource, scopeSpans }) =>
      scopeSpans
        .flatMap(({ spans }) => spans)
        .map((span) => ({
          name: span.name,
          trace: span.traceId.toString('hex'),
          id: span.spanId.toString('hex'),
          parent: span.parentSpanId?.toString('hex'),
          start: ms(span.startTimeUnixNano),
          end: ms(span.endTimeUnixNano),
          status: span.status,
          attributes: attributesOf(span),
          events: span.events.map((event) => ({ name: event.name, ...attributesOf(event) })),
          resource: attributesOf(resource),
        })),
  )
}

function decodePoints(body) {
  const { resourceMetrics } = decode(collector.metrics.v1.ExportMetricsServiceRequest, body)
  const metrics = resourceMetrics
    .flatMap(({ scopeMetrics }) => scopeMetrics)
    .flatMap((scope) => scope.metrics)
  return metrics.flatMap(({ name, unit, sum, histogram }) => {
    const { dataPoints, aggregationTemporality: temporality } = sum ?? histogram
    return dataPoints.map((point) => {
      const value = Number(point.asInt ?? point.asDouble ?? point.sum)
      return { ...point, name, unit, temporality, value, attributes: attributesOf(point) }
    })
  })
}

function partialSuccess(rejectedSpans) {
  return collector.trace.v1.ExportTraceServiceResponse.encode({ partialSuccess: { rejectedSpans } }).finish()
}

async function udpReceiver(t) {
  const packets = []
  const socket = dgram.createSocket('udp4').on('message', (packet) => packets.push(packet.toString()))
  await once(socket.bind(0, '127.0.0.1'), 'listening')
  t.after(() => socket.close())
  const lines = () => packets.flatMap((packet) => packet.split('\n'))
  return { address: `127.0.0.1:${socket.address().port}`, packets, lines }
}

/** A loopback port that was free a moment ago. */
async function freePort(protocol) {
  const socket =
    protocol === 'udp'
      ? dgram.createSocket('udp4').bind(0, '127.0.0.1')
      : http.createServer().listen(0, '127.0.0.1')
  await once(socket, 'listening')
  const { port } = socket.address()
  await once(socket.close(), 'close')
  return port
}

function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part, 'hex')))
  const { length } = body
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255]
  return Buffer.concat([Buffer.from([tag, ...size]), body])
}

const sequence = (...parts) => der(0x30, ...parts)

/**
 * A new certificate for 127.0.0.1, or for another `address` in hex. Without an `issuer` it is self-signed. Node has
 * no call that makes a certificate, so this writes the DER itself.
 */
function certificate({ name = 'test', issuer, isAuthority, address = '7f000001', lastYear = 2100 } = {}) {
  const { publicKey, privateKey } = crypto.generateKeyPairSync('ec', { namedCurve: 'P-256' })
  const ecdsaWithSha256 = sequence(der(6, '2a8648ce3d040302'))
  const [subject, signer] = [name, issuer?.name ?? name].map((text) =>
    sequence(der(0x31, sequence(der(6, '550403'), der(12, Buffer.from(text))))),
  )
  const validity = sequence(
    der(23, Buffer.from('200101000000Z')),
    der(24, Buffer.from(`${lastYear}0101000000Z`)),
  )
  const host = sequence(der(6, '551d11'), der(4, sequence(der(0x87, address))))
  const constraints = isAuthority ? sequence(der(6, '551d13'), der(4, sequence(der(1, 'ff')))) : ''
  const key = publicKey.export({ type: 'spki', format: 'der' })
  const [version, serial, extensions] = [
    der(0xa0, der(2, '02')),
    der(2, '01'),
    der(0xa3, sequence(host, constraints)),
  ]
  const fields = sequence(version, serial, ecdsaWithSha256, signer, validity, subject, key, extensions)
  const signature = crypto.sign('sha256', fields, issuer?.key ?? privateKey)
  return {
    name,
    cert: new crypto.X509Certificate(sequence(fields, ecdsaWithSha256, der(3, '00', signature))).toString(),
    key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
  }
}

module.exports = { ONLY_TRACES, certificate, freePort, hang, partialSuccess, receiver, udpReceiver }
