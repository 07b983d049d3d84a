// Scratch memory that grows on request, and reports when it cannot.
#pragma once
#include <stdint.h>
#include <stdlib.h>

#include "system.h"

template <class T>
class Array {
  public:
    Array() = default;
    Array(const Array&) = delete;
    ~Array() { free(allocation); }
    operator T*() const { return items; }

    // Growing loses the contents. False if there is no memory.
    [[nodiscard]] bool reserve(size_t count) {
        if (items && count <= capacity) return true;
        free(allocation);
        capacity = count + count / 4;  // costs only address space until it is used
        allocation = malloc(capacity * sizeof(T) + CACHE_LINE);
        items = allocation ? static_cast<T*>(__builtin_align_up(allocation, CACHE_LINE)) : nullptr;
        if (items) prefer_large_pages(items, capacity * sizeof(T));
        return items;
    }

  private:
    static constexpr size_t CACHE_LINE = 64;
    void* allocation = nullptr;
    T* items = nullptr;
    size_t capacity = 0;
};
