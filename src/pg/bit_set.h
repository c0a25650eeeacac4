#pragma once

#include "pg/server.h"

namespace article_upsert {

// A set of the numbers below Limit. Unlike a Bitmapset it is a plain value.
template <int Limit>
class BitSet {
    static constexpr int word_bits = 64;
    static constexpr int word_count = (Limit + word_bits - 1) / word_bits;

public:
    // Visits the members in ascending order.
    class Iterator {
    public:
        explicit Iterator(const BitSet& set) : set_(&set), rest_(set.words_[0]) { settle(); }
        int operator*() const { return word_ * word_bits + std::countr_zero(rest_); }
        bool operator!=(std::default_sentinel_t /*unused*/) const { return rest_ != 0; }
        void operator++() {
            rest_ &= rest_ - 1;
            settle();
        }

    private:
        void settle() {
            while (rest_ == 0 && word_ + 1 < set_->used_)
                rest_ = set_->words_[++word_];
        }

        const BitSet* set_;
        uint64 rest_;
        int word_ = 0;
    };

    static constexpr int limit = Limit;

    static BitSet of(int member) {
        BitSet set;
        set.add(member);
        return set;
    }

    Iterator begin() const { return Iterator(*this); }
    std::default_sentinel_t end() const { return {}; }

    bool empty() const { return used_ == 0; }
    int first() const { return *begin(); }
    bool has(int member) const { return (words_[member / word_bits] & bit(member)) != 0; }

    int size() const {
        int count = 0;
        for (int i = 0; i < used_; i++)
            count += std::popcount(words_[i]);
        return count;
    }

    bool overlaps(const BitSet& other) const {
        for (int i = 0; i < used_; i++)
            if ((words_[i] & other.words_[i]) != 0)
                return true;
        return false;
    }

    bool includes(const BitSet& other) const {
        for (int i = 0; i < other.used_; i++)
            if ((other.words_[i] & ~words_[i]) != 0)
                return false;
        return true;
    }

    bool operator==(const BitSet& other) const { return includes(other) && other.includes(*this); }

    void add(int member) {
        Assert(member >= 0 && member < Limit);
        words_[member / word_bits] |= bit(member);
        used_ = std::max(used_, member / word_bits + 1);
    }

    BitSet& operator|=(const BitSet& other) {
        for (int i = 0; i < other.used_; i++)
            words_[i] |= other.words_[i];
        used_ = std::max(used_, other.used_);
        return *this;
    }

    friend BitSet operator|(BitSet a, const BitSet& b) { return a |= b; }

    friend BitSet operator&(BitSet a, const BitSet& b) {
        for (int i = 0; i < a.used_; i++)
            a.words_[i] &= b.words_[i];
        return a.trimmed();
    }

    friend BitSet operator-(BitSet a, const BitSet& b) {
        for (int i = 0; i < a.used_; i++)
            a.words_[i] &= ~b.words_[i];
        return a.trimmed();
    }

private:
    static uint64 bit(int member) { return uint64{1} << (member % word_bits); }

    BitSet& trimmed() {
        while (used_ > 0 && words_[used_ - 1] == 0)
            used_--;
        return *this;
    }

    int used_ = 0; // counts the words up to the last member; most tables need one
    std::array<uint64, word_count> words_ = {};
};

} // namespace article_upsert
