'use strict'

// Serves a build's emissions as server-sent events, on loopback:
//
//   node examples/emission-server.js .squad/logs/shop.jsonl [PORT]
//   curl -N -H 'Last-Event-ID: shop:40' http://127.0.0.1:PORT/
//
// A stream ends with the build's process. An `EventSource` then reconnects with the last id that it saw, so it
// follows the build across restarts and misses nothing.

const { once } = require('node:events')
const http = require('node:http')
const { emissions } = require('squad-observe')

/** Another name is a web page's, pointed at this machine to read what it shouldn't. */
const LOOPBACK = /^(127\.0\.0\.1|localhost)(:\d+)?$/

/** @param {string} log @param {number} [port] Default: a free one. */
async function serve(log, port = 0) {
  const server = http.createServer(async (request, response) => {
    if (!LOOPBACK.test(request.headers.host ?? '')) return void response.writeHead(403).end()
    const gone = new AbortController()
    response.on('close', () => gone.abort())
    response
      .writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-store' })
      .flushHeaders()
    // Node reads a header as Latin-1, and a browser sends this one as UTF-8.
    const after =
      Buffer.from(String(request.headers['last-event-id'] ?? ''), 'latin1').toString() || undefined
    try {
      for await (const emission of emissions(log, { after, follow: true, signal: gone.signal })) {
        const hasRoom = response.write(`id: ${emission.id}\ndata: ${JSON.stringify(emission)}\n\n`)
        if (!hasRoom) await once(response, 'drain', { signal: gone.signal })
      }
    } catch (error) {
      if (!gone.signal.aborted) response.write(`event: failure\ndata: ${JSON.stringify(String(error))}\n\n`)
    }
    response.end()
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return server
}

async function main() {
  const [log, port] = process.argv.slice(2)
  if (!log) throw new Error('usage: node examples/emission-server.js LOG [PORT]')
  const server = await serve(log, Number(port ?? 0))
  console.log(`http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}/`)
}

if (require.main === module) {
  main().catch((error) => {
    console.error(error.message)
    process.exitCode = 1
  })
}

module.exports = { serve }
