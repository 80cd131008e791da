//! Affinity and cooldowns, shared between replicas through Valkey or Redis.
