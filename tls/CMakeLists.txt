find_package(OpenSSL 3 REQUIRED)

# Reads and checks a folder of certificates, for both ends of a connection.
add_library(blasd_tls certificate_check.cc credentials.cc x509.cc)
target_link_libraries(blasd_tls PUBLIC blasd_contract absl::synchronization PRIVATE OpenSSL::Crypto)

# Makes such folders.
add_library(blasd_authority authority.cc folders.cc)
target_link_libraries(blasd_authority PUBLIC blasd_tls PRIVATE OpenSSL::Crypto)
