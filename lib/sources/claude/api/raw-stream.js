'use strict'

// Hears the events of a stream that the caller takes as bytes, with `asResponse()`.

/** @typedef {InstanceType<typeof import('./call.js').Call>} Call */

const MAX_LINE = 16_000_000

/**
 * Gives a response whose body is read only as the caller reads it. A clone would not do, since it would keep the
 * model writing after the caller had cancelled.
 * @param {Call} call
 * @param {Response} response
 */
function tapped(call, response) {
  const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader()
  const decoder = new TextDecoder()
  let unfinished = ''

  /** @type {import('node:stream/web').UnderlyingSource<Uint8Array>} */
  const source = {
    async pull(controller) {
      const { done, value } = await reader.read().catch((error) => Promise.reject(call.failed(error)))
      if (done) {
        call.streamEnded(false)
        return controller.close()
      }
      const lines = (unfinished + decoder.decode(value, { stream: true })).split('\n')
      unfinished = lines.pop()?.slice(0, MAX_LINE) ?? ''
      for (const line of lines) hearLine(call, line)
      controller.enqueue(value)
    },
    cancel(reason) {
      call.streamEnded(true)
      return reader.cancel(reason)
    },
  }
  const copy = new Response(new ReadableStream(source, { highWaterMark: 0 }), response)
  const { url, redirected, type } = response
  return Object.defineProperties(copy, {
    url: { value: url },
    redirected: { value: redirected },
    type: { value: type },
  })
}

/** @param {Call} call @param {string} line */
function hearLine(call, line) {
  if (!line.startsWith('data:')) return
  try {
    const event = JSON.parse(line.slice('data:'.length))
    if (event.type === 'error') call.failed(event.error)
    else if (event.type !== 'ping') call.hear(event)
  } catch {
    // A line that is no event is the caller's to judge.
  }
}

module.exports = { tapped }
