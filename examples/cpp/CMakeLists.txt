cmake_minimum_required(VERSION 3.22)
project(bottlenecks LANGUAGES CXX)

find_package(npe CONFIG REQUIRED)
add_executable(bottlenecks main.cpp)
target_link_libraries(bottlenecks PRIVATE npe::npe)
add_executable(traffic traffic.cpp)
target_link_libraries(traffic PRIVATE npe::npe)
