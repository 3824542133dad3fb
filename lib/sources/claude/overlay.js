'use strict'

// Shows an SDK's object with a few of its members replaced. It keeps its class, and is itself left as it was.

/**
 * @template {object} Target
 * @param {Target} target
 * @param {Record<string | symbol, unknown>} replacements those that the target lacks stay absent
 * @returns {Target}
 */
function overlay(target, replacements) {
  /** @type {WeakMap<Function, Function>} */
  const methods = new WeakMap()
  return new Proxy(target, {
    get(_, key) {
      const value = Reflect.get(target, key)
      if (value !== undefined && Object.hasOwn(replacements, key)) return replacements[key]
      if (typeof value !== 'function' || key === 'constructor') return value
      // A method is bound to the object itself, whose private fields a proxy lacks.
      if (!methods.has(value)) methods.set(value, value.bind(target))
      return methods.get(value)
    },
    set(_, key, value) {
      if (!Object.hasOwn(replacements, key)) return Reflect.set(target, key, value)
      // The host's own wrapper calls the member that it read from here, so on the target it would call itself.
      replacements[key] = value
      return true
    },
  })
}

module.exports = { overlay }
