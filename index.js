'use strict'

// Until the binary has loaded, no module may require one of Node's own at its top. In a bundle that is an
// ES module, `require` throws, and that would be at the host's `import`.

const { cleanup, emissions, replay, report, summarize } = require('./lib/logs.js')
const { Observer } = require('./lib/observer.js')

/**
 * @param {import('./index.js').ObserverOptions} [options]
 * @returns {import('./index.js').Observer}
 */
function createObserver(options = {}) {
  return new Observer(options)
}

// A literal of plain names, so that Node finds them for `import { … }`.
module.exports = { cleanup, createObserver, emissions, replay, report, summarize }
